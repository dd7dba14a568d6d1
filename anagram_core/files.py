"""Writing files whole or not at all, and never over an earlier result."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from .errors import AnagramError

_RESULTS = ("anagram.png", "view-*.png", "sheet.png", "run.json", "seed-*")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a draft's path, which becomes `path` only if the block succeeds."""
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with whole(path) as draft:
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise AnagramError(
            f"The folder {folder} cannot be made ({error.strerror}). Choose another."
        ) from error


def unused_folder(folder: Path) -> Path:
    """`folder`, or if that holds a result already, a new `run-N` inside it."""
    make_folder(folder)
    if not any(any(folder.glob(pattern)) for pattern in _RESULTS):
        return folder
    fresh = next(path for n in count(2) if not (path := folder / f"run-{n}").exists())
    fresh.mkdir()
    return fresh
