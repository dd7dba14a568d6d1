"""The sizes that a picture may have, as width and height in pixels."""

from collections.abc import Sequence

from .errors import AnagramError
from .settings import SIDE
from .views import View, check_fit


def check_size(size: tuple[int, int] | None, views: Sequence[View]) -> None:
    if size is None:
        return
    for name, side in zip(("width", "height"), size, strict=True):
        SIDE.check(name, side)
        if side % 8:
            raise AnagramError(f"The {name} must be a multiple of 8, not {side}.")
    check_fit(views, *size)


def upscaled_size(size: tuple[int, int], scale: float, views: Sequence[View]) -> tuple[int, int]:
    width, height = (round(side * scale / 8) * 8 for side in size)
    try:
        check_size((width, height), views)
    except AnagramError as error:
        raise AnagramError(f"Choose another scale than {scale:g}. {error}") from error
    return width, height
