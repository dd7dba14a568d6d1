"""Saving what `anagram generate` paints, so that Ctrl-C loses no finished picture."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from ..api.results import Anagram, captioned_views, sheet_of
from ..io.files import reserved_folder, unused_folder
from ..io.images import save_image

_ON_THE_SHEET, _SIDE_ON_THE_SHEET = 64, 512


def save_one(batches: Iterator[list[Anagram]], out: Path) -> Path:
    folder = unused_folder(out)  # first, so that a bad folder is refused before the work
    ((anagram,),) = batches
    with _ctrl_c_put_off():
        return anagram.save(folder)


def save_all(batches: Iterator[list[Anagram]], out: Path) -> Path:
    shown: list[list[Image.Image]] = []
    with reserved_folder(out) as folder:
        try:
            for batch in batches:
                with _ctrl_c_put_off():
                    for anagram in batch:
                        anagram.save(folder / f"seed-{anagram.record['seed']}")
                        if len(shown) < _ON_THE_SHEET:
                            shown.append(captioned_views(anagram, _SIDE_ON_THE_SHEET))
        finally:
            if shown:
                with _ctrl_c_put_off():
                    save_image(sheet_of(shown), folder / "sheet.png")
    return folder


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """The first Ctrl-C takes effect after the block, and a second one at once."""
    pressed = False

    def on_ctrl_c(*_: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt("Some of what was finished is not saved.")
        pressed = True
        print("\nSaving what is finished. Press Ctrl-C again to lose it.", file=sys.stderr)

    before = signal.signal(signal.SIGINT, on_ctrl_c)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed:
        raise KeyboardInterrupt
