"""Summing up the ratings that people exported from a report."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..api.records import Record
from ..errors import AnagramError
from .summary import by_method

QUESTIONS = {
    "harmony": "Visual harmony: is it one natural, coherent picture?",
    "fidelity": "Conceptual fidelity: does each view show its own subject, and hide the other?",
    "saliency": "Semantic saliency: does each view's subject stand out at once?",
}


def sum_up(results: Path, exports: Sequence[Path]) -> dict[str, Record]:
    if not results.is_file():
        raise AnagramError(f"There is no {results}. Give the evaluation's folder as --out.")
    records = json.loads(results.read_bytes())["pictures"]
    pictures = {record["picture"] for record in records}
    # A rater who exports twice counts once, with the later file's answers.
    answers: dict[str, dict[str, Record]] = {}
    for export in exports:
        rater, ratings = _read(export)
        if strangers := ratings.keys() - pictures:
            raise AnagramError(
                f"{export} rates {len(strangers)} pictures that are not in {results}. "
                "Give its report's folder, and if need be, run that report's command again first."
            )
        answers.setdefault(rater, {}).update(ratings)
    rated = [
        record | ratings[record["picture"]]
        for record in records
        for ratings in answers.values()
        if record["picture"] in ratings
    ]
    if not rated:
        raise AnagramError("These files hold no ratings. Rate some pictures, then export.")
    return by_method(rated, list(QUESTIONS))


def _read(export: Path) -> tuple[str, dict[str, Record]]:
    try:
        content = json.loads(export.read_bytes())
        rater, given = str(content["rater"]), content["ratings"].items()
        ratings = {picture: {name: marks[name] for name in QUESTIONS} for picture, marks in given}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise AnagramError(
            f"{export} is not a report's export. Export the ratings again."
        ) from error
    for picture, marks in ratings.items():
        if any(mark not in range(1, 11) for mark in marks.values()):
            raise AnagramError(f"{export} gives {picture} the marks {marks}. Each must be 1 to 10.")
    return rater, ratings
