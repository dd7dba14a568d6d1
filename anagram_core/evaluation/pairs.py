"""Lists of prompt pairs: the shipped ones, and users' own CSV or text files.

Every line is read, skipped for a reason that can be shown, or refused by its number.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..errors import AnagramError
from ..s2co.keywords import check_prompt
from .rows import SEPARATORS, LineError, Row, divides, lines_of, rows_of

ASSETS = Path(__file__).parent / "assets"
SHIPPED = sorted(path.stem for path in ASSETS.glob("*.csv"))
Pair = tuple[str, str]

_ORDER = "first|second|1st|2nd|original|upright|turned|flipped|rotated"
_HEADING = re.compile(
    rf"(({_ORDER}) )?(prompt|subject|view|text)( ?([12ab]|one|two|{_ORDER}))?|{_ORDER}"
)
_SECOND = re.compile(r"second|2|two|b$|turned|flipped|rotated")
# Two names that could head the columns, and could as well be painted.
_HEADER_OR_PAIR = re.compile(r".*\b(?:prompt|subject).*|(.*)1,(?:\1)2|a,b|left,right")
_RULE = re.compile(r"[-–—=_*:+ ]+|```\w*")
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*•]) ")
_SAY_WHICH = (
    "may be a title, a header or a pair: {!r}. To skip it, start it with #. "
    "To paint it, put it below a header whose columns are 'prompt 1' and 'prompt 2'."
)


class PairList(NamedTuple):
    pairs: dict[Pair, int]  # with their lines
    skipped: dict[int, str]  # by line: why, and its text

    def skip(self, row: Row, why: str) -> None:
        self.skipped[row.line] = f"skipped {why}: {row.text!r}"

    def __str__(self) -> str:
        read = {line: f"{first!r} / {second!r}" for (first, second), line in self.pairs.items()}
        return "\n".join(f"line {n}: {text}" for n, text in sorted((read | self.skipped).items()))


def read_pairs(name: str) -> list[Pair]:
    return list(read_list(name).pairs)


def read_list(name: str) -> PairList:
    path = ASSETS / f"{name}.csv" if name in SHIPPED else Path(name)
    if not path.is_file():
        raise AnagramError(f"There is no file {name}. Give one, or one of: {', '.join(SHIPPED)}.")
    lines, found = lines_of(path), PairList({}, {})
    try:
        rows = list(_without_remarks(list(rows_of(lines, _separator(lines))), found))
        headed = any(_prompt_columns(row.cells) for row in rows)
        for row, pair in (_below_a_header if headed else _without_a_header)(rows, found):
            if (line := found.pairs.setdefault(pair, row.line)) != row.line:
                found.skip(row, f"a repeat of line {line}")
    except LineError as error:
        line, problem = error.args
        raise AnagramError(f"Line {line} of {name} {problem}") from error
    if not found.pairs:
        raise AnagramError(f"{name} has no pairs. Put two prompts on each line: a duck, a rabbit")
    return found


def _separator(lines: list[str]) -> str:
    """The header's, or else the first that divides half of the lines."""
    body = [line for line in lines if line.strip(f"{SEPARATORS} ") and not line.startswith("#")]

    def evidence(separator: str) -> tuple[bool, float]:
        headed = any(_prompt_columns(line.split(separator)) for line in body)
        return headed, min(sum(divides(separator, line) for line in body), len(body) / 2)

    return max(SEPARATORS, key=evidence)


def _without_remarks(rows: list[Row], found: PairList) -> Iterator[Row]:
    rules = {row.line: row for row in rows if all(map(_RULE.fullmatch, row.filled))}
    for row in rows:
        if row.filled[0] == "#" and _prompt_columns(row.cells):  # it heads the row numbers
            yield row
        elif row.cells[0].startswith(("#", "sep=")):
            found.skip(row, "a comment")
        elif row.line in rules:
            found.skip(row, "a rule")
        elif (
            (below := rules.get(row.line + 1))
            and divides("|", below.text)
            and not _prompt_columns(row.cells)
        ):
            found.skip(row, "a Markdown table's header")
        else:
            yield row


def _below_a_header(rows: list[Row], found: PairList) -> Iterator[tuple[Row, Pair]]:
    first = next(at for at, row in enumerate(rows) if _prompt_columns(row.cells))
    _skip_titles(rows[:first], found)
    for row in rows[first:]:
        if named := _prompt_columns(row.cells):
            header, columns = row, named
            if len(columns) > 2:
                raise LineError(row.line, "heads too many prompts. Keep 'prompt 1' and 'prompt 2'.")
            found.skip(
                row, f"the header, with prompts in columns {named[0] + 1} and {named[1] + 1}"
            )
        elif any(row.cells[len(header.cells) :]):
            raise LineError(
                row.line,
                f"has more columns than its header: {row.filled}. Put quotes round a prompt that "
                "holds a separator.",
            )
        else:
            yield row, _pair(row, [row.cells[at] for at in columns if any(row.cells[at : at + 1])])


def _without_a_header(rows: list[Row], found: PairList) -> list[tuple[Row, Pair]]:
    first = next((at for at, row in enumerate(rows) if len(row.filled) > 1), len(rows))
    _skip_titles(rows[:first], found)
    body = rows[first:]
    numbered = all(row.filled[0].isdecimal() for row in body)
    pairs = [
        (row, _pair(row, [_LIST_MARK.sub("", row.filled[0]), *row.filled[1:]][numbered:]))
        for row in body
    ]
    if len(pairs) > 1 and _first_stands_out(pairs):
        raise LineError(body[0].line, _SAY_WHICH.format(body[0].text))
    return pairs


def _first_stands_out(pairs: list[tuple[Row, Pair]]) -> bool:
    """Whether it alone has one of the marks of a title or a header."""
    capital = [any(prompt[0].isupper() for prompt in pair) for _, pair in pairs]
    heading = [_HEADER_OR_PAIR.fullmatch(",".join(pair).lower()) for _, pair in pairs]
    apart = [below.line > row.line + 1 for (row, _), (below, _) in pairwise(pairs)]
    return any(rest and first and not any(rest) for first, *rest in (capital, heading, apart))


def _skip_titles(rows: list[Row], found: PairList) -> None:
    """One may hold a separator, if it starts as a title does. More are likely to be pairs."""
    divided = [row for row in rows if any(divides(each, row.text) for each in SEPARATORS)]
    if divided and (len(divided) > 1 or divided[0].filled[0][0].islower()):
        raise LineError(divided[0].line, _SAY_WHICH.format(divided[0].text))
    for row in rows:
        found.skip(row, "a title")


def _pair(row: Row, prompts: list[str]) -> Pair:
    if len(prompts) != 2:
        raise LineError(
            row.line,
            f"has {len(prompts)} prompts: {prompts}. Put two on each line, in quotes if they hold "
            "commas, or head their columns 'prompt 1' and 'prompt 2'. To skip it, start it with #.",
        )
    try:
        for prompt in prompts:
            check_prompt(prompt)
    except AnagramError as error:
        raise LineError(row.line, f"cannot be painted. {error}") from error
    return prompts[0], prompts[1]


def _prompt_columns(cells: list[str]) -> list[int]:
    """If this is a header, the columns that it gives to prompts, in their order."""
    names = [re.sub(r"[\W_]+", " ", cell).strip().lower() for cell in cells]
    known = [column for column, name in enumerate(names) if _HEADING.fullmatch(name)]
    if len(known) > 2:  # beside "prompt a" and "prompt b", a plain "view" is something else
        prompts = [column for column in known if "prompt" in names[column]]
        ordered = [column for column in known if names[column] not in ("view", "text", "subject")]
        known = prompts if len(prompts) > 1 else ordered
    known.sort(key=lambda column: bool(_SECOND.search(names[column])))
    return known if len(known) > 1 else []
