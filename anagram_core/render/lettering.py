"""Words drawn on pictures."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from PIL import ImageFont

from ..errors import AnagramError

# What Linux, macOS and Windows come with. Pillow's own font has no accents and no other scripts.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")


@cache
def font(size: int) -> Any:
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def wrapped(text: str, size: int, width: int, most_lines: int) -> list[str]:
    """`text` as lines of at most `width` pixels, cut short if it needs more of them."""
    lines: list[str] = []
    for letters in range(4 * width // size, 1, -1):
        lines = textwrap.wrap(text, letters, max_lines=most_lines, placeholder="…")
        if all(font(size).getlength(line) <= width for line in lines):
            break
    return lines


def captions_for(
    views: Sequence[object], typed: Sequence[str], prompts: Sequence[str]
) -> Sequence[str]:
    """One for each view: those typed, or else the prompts if they are known, or else none."""
    if typed and len(typed) != len(views):
        raise AnagramError(
            f"There are {len(views)} views, but {len(typed)} captions. Give one for each, or none."
        )
    return typed or (prompts if len(prompts) == len(views) else [""] * len(views))
