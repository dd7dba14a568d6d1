"""Pictures: reading them as they really come, fitting them to a size, and saving them."""

from __future__ import annotations

__lazy_modules__ = ["torch", "torch.nn.functional"]

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageChops, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from ..errors import AnagramError
from .files import whole

Source = Path | Image.Image

MAX_MEGAPIXELS = 80
_FAINT = 0.15  # a grey this near to its ground is hard to see
_TINT = 64  # in bytes; channels that differ by more are a colour, not a grey
_SAMPLED_SIDE = 1024  # enough to choose a ground by
_DAMAGE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)  # all Pillow's


def name_of(source: Source) -> str:
    return source.name if isinstance(source, Path) else "a PIL image"


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    """Its size and text are read at once, and its pixels when they are used."""
    if isinstance(source, Image.Image):
        yield source
        return
    if not source.is_file():
        raise AnagramError(f"There is no picture at {source}. Check the name.")
    try:
        # Given a name, Pillow maps the file into memory, and then fails to turn a TIFF.
        with source.open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise ValueError(f"It has more than {MAX_MEGAPIXELS} megapixels.")
            yield image
    except _DAMAGE as error:
        cause = "It is not a picture." if isinstance(error, UnidentifiedImageError) else error
        raise AnagramError(
            f"{source} cannot be read. Save it again as PNG or JPEG, of up to {MAX_MEGAPIXELS} "
            f"megapixels. {cause}"
        ) from error


def read_image(source: Source, on_white: bool = False) -> Image.Image:
    """In 8-bit sRGB, on white or else on the ground that `flattened` would give it."""
    colours, alpha = _colours_and_alpha(source)
    if alpha is None:
        return colours
    bands = chain(map(colours.getchannel, "RGB"), [alpha])
    pixels = np.stack([_sampled(np.asarray(band)).copy() for band in bands])
    white = on_white or _ground(torch.from_numpy(pixels) / 255)
    return _on("white" if white else "black", colours, alpha)


def read_mask(source: Source) -> Image.Image:
    """In greys. What is clear is black, unless all the paint is dark."""
    colours, alpha = _colours_and_alpha(source)
    if alpha is not None:
        dark = not any(any(band.histogram(alpha)[128:]) for band in colours.split())
        colours = _on("white" if dark else "black", colours, alpha)
    grey = colours.convert("L")
    cure = "Paint it white where the picture is to be repainted, and black or clear elsewhere."
    if any(any(ImageChops.difference(band, grey).histogram()[_TINT:]) for band in colours.split()):
        raise AnagramError(f"The mask, {name_of(source)}, is in colour. {cure}")
    if not grey.getbbox():
        raise AnagramError(f"The mask, {name_of(source)}, is all black. {cure}")
    return grey


def _on(ground: str, colours: Image.Image, alpha: Image.Image) -> Image.Image:
    colours.paste(ground, mask=ImageChops.invert(alpha))  # in place, as a photo is large
    return colours


def flattened(pixels: Tensor) -> Tensor:
    """(..., 3 or 4, height, width) in [0, 1] as three channels, each on a ground that shows it."""
    if pixels.shape[-3] == 3:
        return pixels
    colours, alpha = pixels.split(3, dim=-3)
    return _ground(_sampled(pixels)).to(pixels).lerp(colours, alpha)


def _ground(pixels: Tensor) -> Tensor:
    """White, or black if much of the outline is near white, and less of it is near black."""
    colours, alpha = pixels.float().split(3, dim=-3)
    near_ground = F.max_pool2d(1 - alpha.flatten(0, -3), 3, stride=1, padding=1).view_as(alpha)
    outline, grey = alpha * near_ground, colours.mean(-3, keepdim=True)
    pale, dark, quarter = (
        (outline * part).sum((-2, -1), keepdim=True)
        for part in (grey > 1 - _FAINT, grey < _FAINT, 0.25)
    )
    return (pale <= dark.maximum(quarter)).float()


def _sampled[Grid: (Tensor, np.ndarray)](grid: Grid) -> Grid:
    step = 1 + max(grid.shape[-2:]) // _SAMPLED_SIDE
    return grid[..., ::step, ::step]


def _colours_and_alpha(source: Source) -> tuple[Image.Image, Image.Image | None]:
    with opened(source) as stored:
        image = stored.copy() if stored is source else stored
        ImageOps.exif_transpose(image, in_place=True)
    image = _in_bytes(image)
    plain = image.convert("RGBA") if image.has_transparency_data and image.mode != "RGBA" else image
    alpha = plain.getchannel("A") if image.has_transparency_data else None
    colours = plain if plain.mode == "RGB" else plain.convert("RGB")
    if profile := stored.info.get("icc_profile"):
        colours = _in_srgb(image if image.mode in ("CMYK", "LAB") else colours, profile)
    return colours, alpha


def _in_bytes(image: Image.Image) -> Image.Image:
    """Pillow would clip deep greys, not scale them."""
    if image.mode[0] not in "IF":
        return image
    levels, white = np.asarray(image), 1 if image.mode == "F" else 2**16 - 1
    rows = [(np.nan_to_num(row / white).clip(0, 1) * 255).round().astype("u1") for row in levels]
    grey = Image.fromarray(np.stack(rows))  # row by row, as all of it is large in floats
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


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


def from_image(image: Image.Image) -> Tensor:
    """As (channels, height, width) bytes."""
    return torch.from_numpy(np.atleast_3d(np.array(image))).movedim(-1, 0)


def read_pixels(path: Path) -> Tensor:
    """A picture file as (3, height, width) bytes, as `read_image` shows it."""
    return from_image(read_image(path))


def save_image(image: Image.Image, path: Path, **options: Any) -> None:
    with whole(path) as draft:
        image.save(draft, **options)


def fitted(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """Fill a width and height with the middle of (batch, channels, ...) pictures.

    They may be bytes or in [0, 1], and come out in [0, 1].
    """
    if pictures.dtype == torch.uint8:  # by channel, as a large photo takes a gigabyte in floats
        return torch.cat([fitted(band / 255, size) for band in pictures.split(1, dim=1)], dim=1)
    (width, height), (rows, columns) = size, pictures.shape[-2:]
    scale = min(columns / width, rows / height)
    across, down = (max(1, round(side * scale)) for side in size)
    left, top = (columns - across) // 2, (rows - down) // 2
    middle = pictures[..., top : top + down, left : left + across]
    return F.interpolate(middle, (height, width), mode="bicubic", antialias=True).clamp(0, 1)
