"""Words drawn on pictures, each letter in the first of the system's fonts that has it."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from ..errors import AnagramError

LINE_SPACING = 1.25  # in font sizes

# Those of Linux, macOS and Windows.
_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    *("C:/Windows/Fonts", "~/AppData/Local/Microsoft/Windows/Fonts"),
)
_USUAL = ("dejavusans", "arial unicode", "arial", "notosanscjk-regular", "msyh", "pingfang")
_STYLED = re.compile("bold|black|light|thin|italic|oblique|serif|mono")
_ONLY_BOXES = "lastresort"  # macOS's, for letters that no other font has
_NO_LETTER = "\U0010ffff"
_VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_PROBE_SIZE = 24
_PILLOW_S_OWN = ""  # it has no accents, and no other scripts


@cache
def _font_files() -> list[str]:
    def rank(file: Path) -> tuple[int, bool, Path]:
        name = file.stem.lower()
        return [*_USUAL, name].index(name), bool(_STYLED.search(name)), file

    files = (
        file
        for folder in _FOLDERS
        for file in Path(folder).expanduser().rglob("*.[ot]t[cf]", case_sensitive=False)
        if file.stem.lower() != _ONLY_BOXES
    )
    return [*map(str, sorted(files, key=rank)), _PILLOW_S_OWN]


@lru_cache(64)
def _loaded(file: str, size: int) -> Any:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)


@cache
def _file_with(letter: str) -> str | None:
    """A font draws all the letters that it lacks alike."""
    for file in _font_files():
        with suppress(OSError):  # it is damaged, or holds only bitmaps
            drawn, lacking = map(_loaded(file, _PROBE_SIZE).getmask, (letter, _NO_LETTER))
            if letter == " " or (drawn.getbbox() and bytes(drawn) != bytes(lacking)):
                return file
    return None


def font(size: int) -> Any:
    """For our own words. Those of users need `write`."""
    return _loaded(_file_with("a"), size)


def _visible(text: str) -> str:
    words = unicodedata.normalize("NFC", " ".join(_VARIATION_SELECTORS.sub("", text).split()))
    return "".join(filter(str.isprintable, words))


def missing_letters(text: str) -> str:
    return "".join(dict.fromkeys(each for each in _visible(text) if _file_with(each) is None))


def check_letters(text: str) -> None:
    if missing := missing_letters(text):
        raise AnagramError(
            f"No font on this computer has these letters of a caption: {missing[:12]}. Give other "
            "captions, or install a font that has them and start again. For Chinese, Japanese "
            "and Korean, Noto Sans CJK does."
        )


def _runs(line: str, size: int) -> list[tuple[str, Any]]:
    check_letters(line)
    runs = groupby(_visible(line), _file_with)
    return [("".join(letters), _loaded(file, size)) for file, letters in runs]


def length(line: str, size: int) -> float:
    return sum(face.getlength(letters) for letters, face in _runs(line, size))


def write(
    image: Image.Image, lines: Sequence[str], top: float, size: int, ink: str, centred: bool = False
) -> None:
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        x = (image.width - length(line, size)) / 2 if centred else 0
        for letters, face in _runs(line, size):
            draw.text((x, round(top + size * (row * LINE_SPACING + 1))), letters, ink, face, "ls")
            x += face.getlength(letters)


def wrapped(text: str, size: int, width: int, most_lines: int) -> list[str]:
    """`text` as lines of at most `width` pixels, cut short if it needs more of them."""
    lines: list[str] = []
    for letters in range(4 * width // size, 1, -1):
        # Its own max_lines would drop a whole line of a script that has no spaces.
        every = textwrap.wrap(text[: 2 * letters * most_lines], letters)
        lines = every[:most_lines]
        if every != lines:
            lines[-1] += "…"
        if all(length(line, size) <= width for line in lines):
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
