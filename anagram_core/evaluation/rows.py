"""A CSV or text file as rows of cells, each with the number of its line."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import AnagramError

MAX_BYTES = 1_000_000
SEPARATORS = "\t;|,"  # the comma last, since prompts often hold commas of their own


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class LineError(Exception):
    """Its arguments are a line's number, and the rest of a sentence about that line."""


def lines_of(path: Path) -> list[str]:
    from charset_normalizer import from_path

    if path.stat().st_size > MAX_BYTES:
        raise AnagramError(f"{path} is over {MAX_BYTES:,} bytes. Split the list.")
    match = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise AnagramError(f"{path} is not text. Save it as CSV (UTF-8).")
    return re.split(r"\r\n?|\n", str(match))


def divides(separator: str, text: str) -> bool:
    """Whether it stands between two texts, and outside quotes."""
    return separator in re.sub(r'"[^"]*"', "quoted", text).strip(f"{separator} ")


def rows_of(lines: list[str], separator: str) -> Iterator[Row]:
    """Those that are not blank."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            text = " ".join(lines[start : reader.line_num]).strip()
            # A spreadsheet's cell may hold line breaks, but then its lines are not rows themselves.
            broken = [part for cell in cells if "\n" in cell for part in cell.split("\n")]
            if broken and (text.count('"') % 2 or any(divides(separator, p) for p in broken)):
                raise LineError(start + 1, "opens a quote. Close it on that line, or remove it.")
            row = Row(start + 1, text, [" ".join(cell.split()) for cell in cells])
            if row.filled:
                yield row
            start = reader.line_num
    except csv.Error as error:  # its only one here is a cell of over 128 kB
        raise LineError(start + 1, "is too long, or leaves a quote open. Mend it.") from error
