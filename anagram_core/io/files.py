"""Writing files whole or not at all, and never over an earlier result."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from ..errors import AnagramError

_SAVING = ".saving"
_RESULTS = ("anagram.png", "view-*.png", "sheet.png", "run.json", "seed-*")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a draft's path, which becomes `path` only if the block succeeds."""
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        cure = "Free some space" if error.errno == errno.ENOSPC else "Choose another place"
        raise AnagramError(
            f"{path} cannot be written ({error.strerror or error}). {cure}, and try again."
        ) from error
    finally:
        with suppress(OSError):  # there may be none, or no folder to hold one
            draft.unlink()


def write_new(path: Path, contents: dict[str, bytes]) -> list[Path]:
    """Write a file for each suffix, all named as `path` is, or with -2, -3... if that is taken."""
    make_folder(path.parent)
    stems = chain([path.stem], (f"{path.stem}-{n}" for n in count(2)))
    choices = ([path.with_name(stem + suffix) for suffix in contents] for stem in stems)
    paths = next(paths for paths in choices if not any(map(os.path.lexists, paths)))
    for each, content in zip(paths, contents.values(), strict=True):
        with whole(each) as draft:
            draft.write_bytes(content)
            each.touch(exist_ok=False)  # fails if another process has taken the name meanwhile
    return paths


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
    """`folder`, or if that has been used, a `run-N` inside it that is higher than any there."""
    make_folder(folder)
    runs = later_runs(folder)
    if not (runs or _holds_a_result(folder) or (folder / _SAVING).exists()):
        return folder
    for number in count(max([1, *runs]) + 1):
        with suppress(FileExistsError):
            (fresh := folder / f"run-{number}").mkdir()
            break
    return fresh


def later_runs(folder: Path) -> dict[int, Path]:
    """The `run-N` folders by their numbers, oldest first."""
    numbers = ((path.name.removeprefix("run-"), path) for path in folder.glob("run-*/"))
    return dict(sorted((int(number), path) for number, path in numbers if number.isdecimal()))


@contextmanager
def reserved_folder(folder: Path) -> Iterator[Path]:
    """An unused folder that no other process will choose while this one fills it."""
    while True:
        chosen = unused_folder(folder)
        with suppress(FileExistsError):
            (chosen / _SAVING).touch(exist_ok=False)
            if not _holds_a_result(chosen):  # a whole save may have come and gone since we looked
                break
            (chosen / _SAVING).unlink()
    try:
        yield chosen
    finally:
        (chosen / _SAVING).unlink()


def _holds_a_result(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _RESULTS)
