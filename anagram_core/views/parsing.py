"""Every kind of step by name, and a step's text: `jigsaw:across=4,seed=3`."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AnagramError
from ..io.images import read_image
from ..options import options_of
from .hybrids import HybridColor, HybridDistance, HybridMotion
from .mirrors import ConeMirror, CylinderMirror
from .puzzles import InnerCircle, Jigsaw, PatchPermute, PixelPermute, Skew, SquareHinge
from .step import Negate, Step
from .symmetries import SYMMETRIES
from .uv_map import UvMap
from .warps import Rotate

KINDS: dict[str, type[Step]] = {
    kind.kind: kind
    for kind in (
        *(Skew, PatchPermute, PixelPermute, InnerCircle, SquareHinge, Jigsaw),
        Negate,
        *(Rotate, ConeMirror, CylinderMirror, UvMap),
        *(HybridDistance, HybridColor, HybridMotion),
    )
}
_NEXT_SETTING = re.compile(r",(?=\s*\w+\s*=)")  # any other comma is part of a file's name
_TRUTHS = {"true": True, "false": False}


def write_step(step: Step) -> str:
    settings = ",".join(f"{name}={_written(value)}" for name, value in step.settings.items())
    return f"{step.label}:{settings}" if settings else step.label


def _written(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def read_step(text: str, files: bool) -> Step:
    name, _, listed = (part.strip() for part in text.partition(":"))
    if name in SYMMETRIES:
        if listed:
            raise AnagramError(
                f"The view {name} has no settings. Leave out the colon and the rest."
            )
        return SYMMETRIES[name]
    if name not in KINDS:
        known = ", ".join([*SYMMETRIES, *KINDS])
        raise AnagramError(f"There is no view {name[:40]!r}. Use one of: {known}.")
    pairs = (each.partition("=") for each in _NEXT_SETTING.split(listed) if each)
    given = {setting.strip(): value.strip() for setting, _, value in pairs}
    if KINDS[name] is UvMap and "file" in given and files:
        given["table"] = _table_in(Path(given.pop("file")).expanduser())
    defaults = {each.name: each.default for each in fields(KINDS[name])}
    for setting in given.keys() - defaults.keys():
        example = ",".join(f"{n}={_written(o.default)}" for n, o in options_of(KINDS[name]))
        raise AnagramError(
            f"The view {name} has no setting {setting[:40]!r}. "
            f"Write it like this: {name}{example and ':'}{example}"
        )
    return KINDS[name](**{key: _read(value, defaults[key]) for key, value in given.items()})


def _read(text: str, default: Any) -> Any:
    """Text that is not of the default's type stays text, for the step's own check to refuse."""
    try:
        return _TRUTHS[text.lower()] if isinstance(default, bool) else type(default)(text)
    except (KeyError, ValueError):
        return text


def _table_in(path: Path) -> str:
    return UvMap.table_of(
        np.asarray(read_image(path, on_white=True)).transpose(2, 0, 1) / np.float32(255)
    )
