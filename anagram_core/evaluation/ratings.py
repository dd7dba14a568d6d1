"""Summing up the ratings that people exported from a report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..api.records import Record
from ..errors import AnagramError
from .summary import by_method

QUESTIONS = {
    "harmony": "Visual harmony: is it one natural, coherent picture?",
    "fidelity": "Conceptual fidelity: does each view show its own subject, and hide the other?",
    "saliency": "Semantic saliency: does each view's subject stand out at once?",
}
_WORST, _BEST = 1, 10


class _Export(NamedTuple):
    path: Path
    rater: str
    aliases: list[str]  # the names that the same browser had in reports of version 0.1.0
    time: str  # in ISO 8601; version 0.1.0 wrote none
    ratings: dict[str, Record]


def sum_up(results: Path, paths: Sequence[Path]) -> dict[str, Record]:
    records = _records(results)
    pictures = {record["picture"] for record in records}
    # A rater who exports twice counts once, with the later answers.
    exports = sorted(map(_read, paths), key=lambda export: export.time)
    raters = {alias: export.rater for export in exports for alias in export.aliases}
    answers: dict[str, dict[str, Record]] = {}
    for export in exports:
        if strangers := export.ratings.keys() - pictures:
            raise AnagramError(
                f"{export.path} rates {len(strangers)} pictures that are not in {results}. "
                "Give its report's folder, and if need be, run that report's command again first."
            )
        answers.setdefault(raters.get(export.rater, export.rater), {}).update(export.ratings)
    rated = [
        record | ratings[record["picture"]]
        for record in records
        for ratings in answers.values()
        if record["picture"] in ratings
    ]
    if not rated:
        raise AnagramError("These files hold no ratings. Rate some pictures, then export.")
    return by_method(rated, list(QUESTIONS), (_WORST, _BEST))


def _records(results: Path) -> list[Record]:
    if not results.is_file():
        raise AnagramError(f"There is no {results}. Give the evaluation's folder as --out.")
    try:
        records = json.loads(results.read_bytes())["pictures"]
        return [{key: each[key] for key in ("picture", "method", "prompts")} for each in records]
    except (ValueError, KeyError, TypeError) as error:
        raise AnagramError(
            f"{results} is damaged. Run the evaluation's command again, which writes it anew."
        ) from error


def _read(path: Path) -> _Export:
    try:
        content = json.loads(path.read_bytes())
        rater, given = str(content["rater"]), content["ratings"].items()
        aliases = [str(alias) for alias in content.get("aliases", [])]
        ratings = {picture: {name: marks[name] for name in QUESTIONS} for picture, marks in given}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise AnagramError(f"{path} is not a report's export. Export the ratings again.") from error
    for picture, marks in ratings.items():
        if any(isinstance(m, bool) or m not in range(_WORST, _BEST + 1) for m in marks.values()):
            raise AnagramError(
                f"{path} gives {picture} the marks {marks}. Each must be {_WORST} to {_BEST}."
            )
    return _Export(path, rater, aliases, str(content.get("exported", "")), ratings)
