"""What the commands that read a saved picture share."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import AnagramError
from ..records import PICTURE, Record, pictures_in, record_of, views_of
from ..views import View, check_views


def saved_anagram(path: Path, given: Sequence[str]) -> tuple[Path, Record, tuple[View, ...]]:
    """One picture, its record, and its views: upright and those `given`, or else the record's."""
    picture, *others = pictures_in(path / PICTURE if (path / PICTURE).is_file() else path)
    if others:
        raise AnagramError(f"There are several pictures in {path}. Name one, such as {picture}.")
    record = record_of(picture)
    if not given and not record:
        raise AnagramError(f"{picture} does not say what its views are. Give them with --view.")
    views = views_of(record) if not given else (View(), *map(View.parse, given))
    if given and View() in views[1:]:
        views = views[1:]
    check_views(views)
    return picture, record, views
