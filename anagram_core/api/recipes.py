"""A request and its settings as a record holds them, so that a picture can be made again."""

from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ..errors import AnagramError
from ..io.images import name_of
from ..s2co.rules import UNFINISHED, USUAL_DENOISE
from ..settings import Settings
from .records import RECORD_FORMAT, Record, record_of, views_of
from .request import FILES, Request

_NUMBERS = ("picture_view", "strength", "upscale", "upscale_denoise")


def recipe_of(request: Request, settings: Settings, size: tuple[int, int]) -> Record:
    for_all = len(request.negatives) == 1
    return {
        "format": 1 if request.format_1 else RECORD_FORMAT,
        "prompts": list(request.prompts),
        "views": [view.name for view in request.views],
        "keywords": [keywords for _, keywords in request.prompts_with_keywords],
        "negative": request.negatives[0] if for_all else None,
        "negatives": [] if for_all else list(request.negatives),
        "weights": list(request.weights),
        "width": size[0],
        "height": size[1],
        "default_size": request.size is None,
        "settings": asdict(settings),
        "best_of": request.best_of,
        **{name: (source := getattr(request, name)) and name_of(source) for name in FILES},
        **{name: getattr(request, name) for name in _NUMBERS},
    }


def without_folders(name: str) -> str:
    """Records travel with shared pictures, so they do not say how a user's disk is laid out."""
    path = PurePath(name)
    return path.name if path.is_absolute() or name.startswith(("~", "..")) else name


class Recipe(NamedTuple):
    fields: dict[str, Any]  # of a Request
    settings: Settings
    changes: dict[str, Any]  # those settings that the defaults for a user's picture would replace
    model: str
    dtypes: dict[str, str]  # the precision, for the kind of device that it was made on


def read_recipe(picture: Path, asked: dict[str, Any], model: str | None = None) -> Recipe:
    """What of a picture's record still holds, given the user's own fields and model."""
    record = record_of(picture)
    recorded = {name for name in FILES if record.get(name)}
    if name := min(recorded - asked.keys(), default=None):
        raise AnagramError(f"{picture} was made with {record[name]!r}. Give that as --{name}.")
    added = asked.keys() & set(FILES) - recorded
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
        if record["format"] == 1 and recorded and not added:
            fields["format_1"] = not ("mask" in recorded and "upscale" in asked)
        if "prompts" in asked:
            del fields["keywords"]
        changes = {name: own[name] for name in UNFINISHED if recorded and "start" not in added}
        if "mask" in added and settings.denoise == USUAL_DENOISE:
            settings = settings.changed(denoise=1.0)
        elif "start" in recorded:
            changes["denoise"] = settings.denoise
        if model and PurePath(model).name != PurePath(record["model"]).name:
            if record.get("default_size"):
                del fields["size"]
            return Recipe(fields, settings, changes, model, {})
        device = record["device"].partition(":")[0]
        dtype = record.get("dtype") or ("fp32" if device == "cpu" else "fp16")  # as in 0.1.0
        return Recipe(fields, settings, changes, model or record["model"], {device: dtype})
    except (AttributeError, KeyError, TypeError) as error:
        raise AnagramError(
            f"{picture} does not hold the settings that made it. Give an anagram.png as generate "
            "saved it. A picture from ComfyUI is made again by dropping it on the editor."
        ) from error
