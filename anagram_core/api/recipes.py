"""A request and its settings as a record holds them, so that a picture can be made again."""

from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ..errors import AnagramError
from ..s2co.rules import INIT_SETTINGS
from ..settings import Settings
from .records import RECORD_FORMAT, Record, record_of, views_of
from .request import Request

_FILES = ("picture", "start", "mask")
_NUMBERS = ("picture_view", "strength", "upscale", "upscale_denoise")


def recipe_of(request: Request, settings: Settings, size: tuple[int, int]) -> Record:
    for_all = len(request.negatives) == 1
    return {
        "format": RECORD_FORMAT,
        "prompts": list(request.prompts),
        "views": [view.name for view in request.views],
        "keywords": [keywords for _, keywords in request.prompts_with_keywords],
        "negative": request.negatives[0] if for_all else None,
        "negatives": [] if for_all else list(request.negatives),
        "weights": list(request.weights),
        "width": size[0],
        "height": size[1],
        "settings": asdict(settings),
        "best_of": request.best_of,
        **{name: (path := getattr(request, name)) and path.name for name in _FILES},
        **{name: getattr(request, name) for name in _NUMBERS},
    }


def without_folders(name: str) -> str:
    """Records travel with shared pictures, so they do not say how a user's disk is laid out."""
    path = PurePath(name)
    return path.name if path.is_absolute() or name.startswith(("~", "..")) else name


class Recipe(NamedTuple):
    fields: dict[str, Any]  # of a Request
    settings: Settings
    changes: dict[str, Any]  # those settings that the defaults for a starting picture would replace
    model: str
    dtypes: dict[str, str]  # the precision, for the kind of device that it was made on


def read_recipe(picture: Path, files: dict[str, Any]) -> Recipe:
    """`files` are those that the user gives."""
    record = record_of(picture)
    for name in _FILES:
        if record.get(name) and not files.get(name):
            raise AnagramError(f"{picture} was made with {record[name]!r}. Give that as --{name}.")
    try:
        own = dict(record["settings"])
        settings = Settings().changed(**own.pop("optimizer"), **own)
        negatives = record.get("negatives") or filter(None, [record["negative"]])
        fields = {
            "prompts": tuple(record["prompts"]),
            "views": views_of(record),
            "keywords": tuple(record["keywords"]),
            "negatives": tuple(map(str, negatives)),
            "weights": tuple(record.get("weights", ())),
            "size": (record["width"], record["height"]),
            "seed": record["picked_seed"] % 2**64,
            **{name: record[name] for name in _NUMBERS if name in record},
        }
        changes = {name: own[name] for name in INIT_SETTINGS if record.get("start")}
        device = record["device"].partition(":")[0]
        dtype = record.get("dtype") or ("fp32" if device == "cpu" else "fp16")  # as in 0.1.0
        return Recipe(fields, settings, changes, record["model"], {device: dtype})
    except (AttributeError, KeyError, TypeError) as error:
        raise AnagramError(
            f"{picture} does not hold the settings that made it. Give an anagram.png as generate "
            "saved it. A picture from ComfyUI is made again by dropping it on the editor."
        ) from error
