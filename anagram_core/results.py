"""A finished anagram, and the files that it is saved as."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from .errors import AnagramError
from .files import unused_folder, whole, write_json
from .views import View

RECORD_FORMAT = 1
_GAP, _CAPTION = 8, 20
_SHEET_COLUMNS = 8  # views side by side


def to_bytes(pictures: Tensor) -> Tensor:
    return (pictures * 255).round().to("cpu", torch.uint8)


def to_image(pixels: Tensor) -> Image.Image:
    """From (3, height, width) bytes."""
    return Image.fromarray(np.ascontiguousarray(pixels.movedim(0, -1).numpy()))


def read_pixels(path: Path) -> Tensor:
    """A picture file as (3, height, width) bytes, as a viewer shows it on white."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, Image.DecompressionBombError) as error:
        raise AnagramError(f"{path} cannot be read. Save it as PNG or JPEG. {error}") from error
    if image.mode.startswith("I;16"):  # Pillow would clip it, not scale it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    shown = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return torch.from_numpy(np.array(shown.convert("RGB"))).movedim(-1, 0)


@dataclass(frozen=True)
class Anagram:
    pixels: Tensor  # (3, height, width) bytes
    record: dict[str, Any]  # what run.json holds

    @property
    def picture(self) -> Image.Image:
        return to_image(self.pixels)

    @property
    def views(self) -> list[Image.Image]:
        """The picture as each prompt sees it."""
        return [to_image(View.parse(name)(self.pixels)) for name in self.record["views"]]

    def save(self, folder: str | Path) -> Path:
        """Write the picture, its views, a sheet of them and run.json. Return where they went."""
        folder = unused_folder(Path(folder))
        save_image(self.picture, folder / "anagram.png")
        for number, view in enumerate(self.views, 1):
            save_image(view, folder / f"view-{number}.png")
        save_image(sheet([self]), folder / "sheet.png")
        write_json(folder / "run.json", self.record)
        return folder


def save_image(image: Image.Image, path: Path) -> None:
    with whole(path) as draft:
        image.save(draft)


def sheet(anagrams: Sequence[Anagram]) -> Image.Image:
    """Each anagram's views side by side, under their prompts."""
    views = len(anagrams[0].record["views"])
    cells = [
        cell
        for anagram in anagrams
        for cell in zip(anagram.views, anagram.record["prompts"], strict=True)
    ]
    columns = min(len(cells), _SHEET_COLUMNS // views * views)
    width, height = cells[0][0].size
    across, down = width + _GAP, height + _CAPTION + _GAP
    rows = -(-len(cells) // columns)
    page = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), "#e8e8e8")
    font = ImageFont.load_default(13)
    for index, (view, prompt) in enumerate(cells):
        cell = Image.new("RGB", (width, height + _CAPTION), "#e8e8e8")
        ImageDraw.Draw(cell).text((0, 2), " ".join(prompt.split()), "black", font)
        cell.paste(view, (0, _CAPTION))
        page.paste(cell, (_GAP + index % columns * across, _GAP + index // columns * down))
    return page
