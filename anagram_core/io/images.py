"""Pictures: reading them as they really come, fitting them to a size, and saving them."""

from __future__ import annotations

__lazy_modules__ = ["torch", "torch.nn.functional"]

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageCms, ImageOps
from torch import Tensor

from ..errors import AnagramError
from .files import whole

MAX_MEGAPIXELS = 80
_DAMAGE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)  # all Pillow's


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Its size and text are read at once, and its pixels when they are used."""
    if not path.is_file():
        raise AnagramError(f"There is no picture at {path}. Check the name.")
    try:
        # Given a name, Pillow maps the file into memory, and then fails to turn a TIFF.
        with path.open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise ValueError(f"It has more than {MAX_MEGAPIXELS} megapixels.")
            yield image
    except _DAMAGE as error:
        raise AnagramError(
            f"{path} cannot be read. Save it again as PNG or JPEG, of up to {MAX_MEGAPIXELS} "
            f"megapixels. {error}"
        ) from error


def read_image(path: Path) -> Image.Image:
    """In 8-bit sRGB, as a viewer shows it on white."""
    with opened(path) as stored:
        image = _in_bytes(ImageOps.exif_transpose(stored))
        with_alpha = image.convert("RGBA")
        colours = with_alpha.convert("RGB")
        if profile := stored.info.get("icc_profile"):
            colours = _in_srgb(image if image.mode in ("CMYK", "LAB") else colours, profile)
    shown = Image.new("RGB", image.size, "white")
    shown.paste(colours, mask=with_alpha)
    return shown


def _in_bytes(image: Image.Image) -> Image.Image:
    """Pillow would clip deep greys, not scale them."""
    if image.mode[0] not in "IF":
        return image
    levels = np.asarray(image)
    white = 1 if image.mode == "F" else 2**16 - 1
    grey = (np.nan_to_num(levels / white).clip(0, 1) * 255).round().astype(np.uint8)
    alpha = np.where(levels == image.info.get("transparency"), 0, 255).astype(np.uint8)
    return Image.fromarray(np.stack([grey, alpha], -1))


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    with suppress(ImageCms.PyCMSError):  # viewers, too, ignore a profile that does not fit
        srgb = ImageCms.createProfile("sRGB")
        image = (
            ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    return image.convert("RGB")


def to_bytes(pictures: Tensor) -> Tensor:
    return (pictures * 255).round().clamp(0, 255).to("cpu", torch.uint8)


def to_image(pixels: Tensor) -> Image.Image:
    """From (3, height, width) bytes."""
    return Image.fromarray(np.ascontiguousarray(pixels.movedim(0, -1).numpy()))


def read_pixels(path: Path) -> Tensor:
    """A picture file as (3, height, width) bytes, as a viewer shows it on white."""
    return torch.from_numpy(np.array(read_image(path))).movedim(-1, 0)


def save_image(image: Image.Image, path: Path, **options: Any) -> None:
    with whole(path) as draft:
        image.save(draft, **options)


def fitted(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """Fill a width and height with the middle of (batch, channels, ...) pictures in [0, 1]."""
    (width, height), (rows, columns) = size, pictures.shape[-2:]
    scale = min(columns / width, rows / height)
    across, down = (max(1, round(side * scale)) for side in size)
    left, top = (columns - across) // 2, (rows - down) // 2
    middle = pictures[..., top : top + down, left : left + across]
    return F.interpolate(middle, (height, width), mode="bicubic", antialias=True).clamp(0, 1)
