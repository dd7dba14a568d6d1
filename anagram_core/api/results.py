"""A finished anagram, and the files that it is saved as."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw
from torch import Tensor

from ..io.files import reserved_folder, write_json
from ..io.images import save_image, to_image
from ..render.lettering import font
from .records import PICTURE, RECORD, Record, as_png_text, views_of

_GAP, _CAPTION = 8, 20
_SHEET_COLUMNS = 8  # views side by side


@dataclass(frozen=True)
class Anagram:
    pixels: Tensor  # (3, height, width) bytes
    record: Record  # what run.json holds

    @property
    def picture(self) -> Image.Image:
        return to_image(self.pixels)

    @property
    def views(self) -> list[Image.Image]:
        """The picture as each prompt sees it."""
        return [to_image(view(self.pixels)) for view in views_of(self.record)]

    def save(self, folder: str | Path) -> Path:
        """Write the picture, its views, a sheet of them and run.json. Return where they went."""
        with reserved_folder(Path(folder)) as chosen:
            # First, as it holds the record: whatever stops the rest, nothing is lost.
            save_image(self.picture, chosen / PICTURE, pnginfo=as_png_text(self.record))
            write_json(chosen / RECORD, self.record)
            for number, view in enumerate(self.views, 1):
                save_image(view, chosen / f"view-{number}.png")
            save_image(sheet([self]), chosen / "sheet.png")
        return chosen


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
    for index, (view, prompt) in enumerate(cells):
        cell = Image.new("RGB", (width, height + _CAPTION), "#e8e8e8")
        ImageDraw.Draw(cell).text((0, 2), " ".join(prompt.split()), "black", font(13))
        cell.paste(view, (0, _CAPTION))
        page.paste(cell, (_GAP + index % columns * across, _GAP + index // columns * down))
    return page
