"""The printed pages: the picture with its marks, then a key to its views and a ruler."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from PIL import Image, ImageOps

from ..options import Checked, option
from ..views import View
from .directions import title_of
from .lettering import wrapped, write
from .marks import Marks
from .pdf import Pdf
from .stills import stills_of

PAPERS = {"A4": (210.0, 297.0), "Letter": (215.9, 279.4)}  # in millimetres
# In millimetres.
_MARGIN, _GAP = 10.0, 6.0
_KEY_WIDTH, _KEY_PICTURE, _CAPTION = 42, 38, 12
_TYPE, _LINE = 2.8, 4.0
_RULER = 100
_CROP_MARK = 4

_KEY_DOTS = 12  # a millimetre: about 300 an inch
_KEY_FRAME = 2  # in dots
_LETTERS_A_LINE = 130
_SMOOTH_PIXELS = 1024  # printers show a picture with fewer as blocks


@dataclass(frozen=True)
class PrintSettings(Checked):
    paper: str = option("A4", "The paper in the printer.", choices=tuple(PAPERS))
    width_mm: float = option(
        0.0,
        "How wide the picture is printed, on several sheets if need be. "
        "0 is the width that its mirror needs, or else up to 180 mm on one sheet.",
        0,
        2000,
    )
    lines: bool = option(
        True, "Draw the cuts and the mirror's outline. A cutting machine does not need them."
    )


def printed(
    picture: Image.Image, views: Sequence[View], captions: Sequence[str], settings: PrintSettings
) -> dict[str, bytes]:
    """The files by suffix."""
    marks = Marks.of(views, picture.size, settings.width_mm)
    scale = (_KEY_PICTURE * _KEY_DOTS - 2 * _KEY_FRAME) / max(picture.size)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    key = [
        _key_card(seen, f"{at + 1}. {title_of(views[at])}", captions[at])
        for at, seen in enumerate(stills_of(picture, views, (width, height)))
    ]
    pdf = Pdf(*PAPERS[settings.paper])
    bottom = _draw_picture(pdf, picture, marks, settings.lines)
    _draw_legend(pdf, bottom + _GAP, key, marks.notes)
    return {".pdf": pdf.finish()} | ({".svg": marks.svg().encode()} if marks.cuts else {})


def _draw_picture(pdf: Pdf, picture: Image.Image, marks: Marks, lines: bool) -> float:
    """In equal parts, each on a sheet of its own. Return where the last one ends."""
    finer = math.ceil(_SMOOTH_PIXELS / max(picture.size))
    if finer > 1:
        picture = picture.resize((finer * picture.width, finer * picture.height))
    stored = pdf.add_picture(picture)
    columns = math.ceil(marks.width / (pdf.width - 2 * _MARGIN))
    rows = math.ceil(marks.height / (pdf.height - 2 * _MARGIN - _GAP))
    wide, tall = marks.width / columns, marks.height / rows
    left, top = (pdf.width - wide) / 2, _MARGIN + _GAP
    for row, column in product(range(rows), range(columns)):
        pdf.add_page()
        with pdf.window((left, top, wide, tall), (left - column * wide, top - row * tall)):
            pdf.picture(stored, 0, 0, marks.width, marks.height)
            if lines:  # black dashes on white show on any colour
                pdf.lines(marks.cuts + marks.footprints, 0.2, grey=1)
                pdf.lines(marks.cuts + marks.footprints, 0.2, dash=0.8)
        _draw_crop_marks(pdf, left, top, wide, tall)
        if rows * columns > 1:
            place = f"Row {row + 1} of {rows}, column {column + 1} of {columns}"
            pdf.text(f"{place}. Trim at the marks, and join.", left + 2, top - 2, _TYPE)
    return top + tall if rows * columns == 1 else pdf.height


def _draw_crop_marks(pdf: Pdf, left: float, top: float, wide: float, tall: float) -> None:
    for (x, across), (y, down) in product(
        ((left, -1), (left + wide, 1)), ((top, -1), (top + tall, 1))
    ):
        level = [(x + across, y), (x + across * _CROP_MARK, y)]
        upright = [(x, y + down), (x, y + down * _CROP_MARK)]
        pdf.lines([level, upright], 0.15)


def _draw_legend(pdf: Pdf, top: float, key: list[Image.Image], notes: list[str]) -> None:
    lines = [line for note in notes for line in textwrap.wrap(note, _LETTERS_A_LINE)]
    card = _KEY_PICTURE + _CAPTION
    if top + card + (len(lines) + 2) * _LINE > pdf.height - _MARGIN:
        pdf.add_page()
        top = _MARGIN + _GAP
    left = (pdf.width - 4 * _KEY_WIDTH) / 2 - _GAP
    for at, image in enumerate(key):
        pdf.picture(pdf.add_picture(image), left + at * (_KEY_WIDTH + 4), top, _KEY_WIDTH, card)
    for at, line in enumerate(lines, 1):
        pdf.text(line, left, top + card + at * _LINE, _TYPE)
    y = top + card + (len(lines) + 2) * _LINE
    ticks = [[(left + x, y), (left + x, y - 2)] for x in range(0, _RULER + 1, 10)]
    pdf.lines([[(left, y), (left + _RULER, y)], *ticks], 0.2)
    pdf.text(f"Print at actual size: this ruler must be {_RULER} mm.", left + _RULER + 3, y, _TYPE)


def _key_card(seen: Image.Image, title: str, caption: str) -> Image.Image:
    """The words are drawn into it, as a PDF's own fonts have only Latin letters."""
    width, tall, size = _KEY_WIDTH * _KEY_DOTS, _KEY_PICTURE * _KEY_DOTS, round(_TYPE * _KEY_DOTS)
    card = Image.new("RGB", (width, tall + _CAPTION * _KEY_DOTS), "white")
    small = ImageOps.expand(seen, _KEY_FRAME, "silver")
    card.paste(small, (0, tall - small.height))
    lines = wrapped(title, size, width, 1) + wrapped(caption, size, width, 2)
    write(card, lines, tall + _KEY_DOTS / 2, size, "black")
    return card
