"""Lists of prompt pairs: the shipped ones, and users' own CSV or text files."""

import csv
import io
import re
from pathlib import Path

from ..errors import AnagramError

ASSETS = Path(__file__).parent / "assets"
SHIPPED = sorted(path.stem for path in ASSETS.glob("*.csv"))
MAX_BYTES = 1_000_000
Pair = tuple[str, str]
Row = tuple[int, list[str]]  # a line's number and its cells

_SEPARATORS = "\t;|,"  # the comma last, since prompts often hold commas of their own
_HEADING = re.compile(
    r"((first|second|1st|2nd) )?(prompt|subject|view|text)( ?[12ab])?"
    r"|[ab]|first|second|left|right|original|upright|turned|flipped|rotated"
)
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*•]) ")
_SECOND = re.compile(r"second|2|b$|^right|turned|flipped|rotated")


def read_pairs(name: str) -> list[Pair]:
    path = ASSETS / f"{name}.csv" if name in SHIPPED else Path(name)
    if not path.is_file():
        raise AnagramError(f"There is no file {name}. Give one, or one of: {', '.join(SHIPPED)}.")
    text = _text_of(path)
    rows = max((_rows(text, separator) for separator in _SEPARATORS), key=_with_two_cells)
    pairs = []
    for line, cells in _body(rows):
        prompts = [cell for cell in cells if cell]
        if len(prompts) != 2:
            raise AnagramError(
                f"Line {line} of {name} has {len(prompts)} prompts: {prompts}. Put two on each "
                "line, in quotes if they hold commas, or head their columns 'prompt 1' and "
                "'prompt 2'."
            )
        pairs.append((prompts[0], prompts[1]))
    if not pairs:
        raise AnagramError(f"{name} has no pairs. Put two prompts on each line: a duck, a rabbit")
    return list(dict.fromkeys(pairs))


def _text_of(path: Path) -> str:
    from charset_normalizer import from_path

    if path.stat().st_size > MAX_BYTES:
        raise AnagramError(f"{path} is over {MAX_BYTES:,} bytes. Split the list.")
    match = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise AnagramError(f"{path} is not text. Save it as CSV (UTF-8).")
    return str(match)


def _rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in rows if any(cells) and not _is_remark(cells)]


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "sep=")) and not _prompt_columns(cells[1:])


def _with_two_cells(rows: list[Row]) -> int:
    return sum(sum(map(bool, cells)) >= 2 for _, cells in rows)


def _body(rows: list[Row]) -> list[Row]:
    """The rows under any title and header, less the columns that hold no prompts."""
    first = next((at for at, row in enumerate(rows) if _with_two_cells([row])), len(rows))
    for at, (_, header) in enumerate(rows):
        # Below rows that look like pairs, only a header that says "prompt" is taken for one.
        sure = at <= first or "prompt" in " ".join(header).lower()
        if sure and (columns := _prompt_columns(header)):
            return [
                (line, [cells[column] for column in columns if column < len(cells)])
                for line, cells in rows[at + 1 :]
                if cells != header
            ]
    numbered = all(cells[0].isdecimal() for _, cells in rows[first:])
    body = [(line, cells[numbered:]) for line, cells in rows[first:]]
    return [(line, [_LIST_MARK.sub("", cells[0]), *cells[1:]]) for line, cells in body if cells]


def _prompt_columns(cells: list[str]) -> list[int]:
    """If this is a header, the columns that it gives to the two prompts."""
    names = [re.sub(r"[\W_]+", " ", cell).strip().lower() for cell in cells]
    for first, name in enumerate(names):  # "Motiv 1" and "Motiv 2", in any language
        if re.fullmatch(r"\w+ ?1", name) and (second := f"{name[:-1]}2") in names:
            return [first, names.index(second)]
    known = [column for column, name in enumerate(names) if _HEADING.fullmatch(name)]
    if len(known) > 2:  # beside "prompt a" and "prompt b", a plain "view" is something else
        known = [column for column in known if names[column] not in ("view", "text", "subject")]
    known.sort(key=lambda column: bool(_SECOND.search(names[column])))
    return known[:2] if len(known) >= 2 else []
