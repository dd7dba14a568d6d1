"""A finished anagram, and the files that it is saved as."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from torch import Tensor

from ..io.files import reserved_folder, write_json
from ..io.images import save_image, to_image
from ..render.lettering import missing_letters, write
from .records import PICTURE, RECORD, Record, as_png_text, views_of

_GAP, _CAPTION = 8, 20
_PAPER = "#e8e8e8"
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
    """Each anagram's views side by side, under their prompts where a font has the letters."""
    return sheet_of([captioned_views(anagram) for anagram in anagrams])


def captioned_views(anagram: Anagram, longest_side: int | None = None) -> list[Image.Image]:
    cells = []
    for at, (view, prompt) in enumerate(zip(anagram.views, anagram.record["prompts"], strict=True)):
        if longest_side:
            view.thumbnail((longest_side, longest_side))
        cell = Image.new("RGB", (view.width, view.height + _CAPTION), _PAPER)
        write(cell, [f"view {at + 1}" if missing_letters(prompt) else prompt], 2, 13, "black")
        cell.paste(view, (0, _CAPTION))
        cells.append(cell)
    return cells


def sheet_of(groups: Sequence[list[Image.Image]]) -> Image.Image:
    """From each anagram's `captioned_views`."""
    views, cells = len(groups[0]), [*group for group in groups]
    columns = min(len(cells), _SHEET_COLUMNS // views * views)
    across, down = (side + _GAP for side in cells[0].size)
    rows = -(-len(cells) // columns)
    page = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), _PAPER)
    for index, cell in enumerate(cells):
        page.paste(cell, (_GAP + index % columns * across, _GAP + index // columns * down))
    return page
