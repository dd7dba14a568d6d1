"""The record of how a picture was made, which is kept in the PNG and in run.json beside it."""

import json
import platform
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any
lazy from importlib.metadata import version

from PIL.PngImagePlugin import PngInfo

from ..errors import AnagramError
from ..io.files import later_runs
from ..io.images import opened
from ..s2co.keywords import check_prompt
from ..views import View, check_views

Record = dict[str, Any]

__version__ = "0.2.0"  # as in pyproject.toml, for a checkout that is not installed
RECORD_FORMAT = 2
PICTURE, RECORD = "anagram.png", "run.json"
_PNG_KEY = "anagram"
_MAX_CHARACTERS = 2**23
# A list in this table stands for a list of text.
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("format", "width", "height", "seed", "picked_seed", "best_of"), (int,)),
    **dict.fromkeys(("prompts", "views", "keywords"), (list,)),
    **dict.fromkeys(("negative", "judge", "device", "dtype"), (str, NoneType)),
    "model": (str,),
    "settings": (dict,),
    "side_by_side": (float, int, NoneType),
}


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "diffusers", "transformers")}
    return {"anagram": __version__, "python": platform.python_version(), **libraries}


def as_png_text(record: Record) -> PngInfo:
    text = PngInfo()
    text.add_text(_PNG_KEY, json.dumps(record))
    return text


def record_of(picture: Path) -> Record:
    """From the PNG's own text, or else from the run.json beside it. Empty if there is neither.

    A picture may come from anyone, so what is returned has been checked.
    """
    with opened(picture) as image:
        text = image.info.get(_PNG_KEY)
    source, beside = picture, picture.with_name(RECORD)
    if text is None and picture.name == PICTURE and beside.is_file():
        with beside.open("rb") as file:
            source, text = beside, file.read(_MAX_CHARACTERS + 1)
    if text is None:
        return {}
    try:
        return _checked(text)
    except (ValueError, RecursionError) as error:
        raise AnagramError(
            f"The settings in {source} cannot be used: {str(error).rstrip('.')}. "
            "Use the picture as it was first saved, or a copy without them."
        ) from error


def views_of(record: Record) -> tuple[View, ...]:
    return tuple(View.parse(name, files=False) for name in record["views"])


def pictures_in(path: Path) -> list[Path]:
    """The picture at `path`, or all that `generate` wrote under it."""
    pictures = [path] if path.is_file() else sorted(path.rglob(PICTURE))
    if not pictures:
        raise AnagramError(f"There is no picture at {path}. Give a file, or generate's folder.")
    return pictures


def latest_picture(path: Path) -> Path:
    """The picture at `path`, or the one that `generate` last wrote there."""
    runs = [path, *later_runs(path).values()]
    made = ([*run.glob(PICTURE)] or sorted(run.glob(f"seed-*/{PICTURE}")) for run in runs[::-1])
    picture, *others = next(filter(None, made), None) or pictures_in(path)
    if others:
        raise AnagramError(f"There are several pictures in {path}. Name one, such as {picture}.")
    return picture


def _checked(text: str | bytes) -> Record:
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"they are longer than {_MAX_CHARACTERS} characters")
    record = json.loads(text)
    if not isinstance(record, dict) or not record.keys() >= {"format", "prompts", "views"}:
        raise ValueError("they lack the format, the prompts or the views")
    if isinstance(record["format"], int) and record["format"] > RECORD_FORMAT:
        raise ValueError("a newer Anagram wrote them, so upgrade this one")
    for key in record.keys() & _TYPES.keys():
        value = record[key]
        items = value if isinstance(value, list) else []
        if type(value) not in _TYPES[key] or not all(isinstance(item, str) for item in items):
            raise ValueError(f"{key} is of the wrong type")
    if len(record["prompts"]) != len(record["views"]):
        raise ValueError("there is not one view for each prompt")
    check_views(views_of(record))
    for prompt in filter(None, record["prompts"]):  # a view fixed to a picture needs no words
        check_prompt(prompt)
    return record
