"""A picture's views, at a cost that follows the size that they are shown at."""

import math
from collections.abc import Sequence

from PIL import Image

from ..io.images import from_image, to_image
from ..views import Rearrangement, View, check_fit

_LEAST_SIDE = 1024  # a smaller picture would save little, and its cuts would be coarse


def unit_of(views: Sequence[View]) -> int:
    """What a picture's sides must be multiples of."""
    steps = (step for view in views for step in view.steps)
    return math.lcm(*(step.divisions for step in steps if isinstance(step, Rearrangement)))


def stills_of(
    picture: Image.Image, views: Sequence[View], size: tuple[int, int]
) -> list[Image.Image]:
    """A view takes up to hundreds of bytes a pixel, so a large picture is shrunk first."""
    check_fit(views, *picture.size)
    scale, unit = max(*size, _LEAST_SIDE) / max(picture.size), unit_of(views)
    if scale < 1:
        width, height = (unit * math.ceil(round(side * scale, 6) / unit) for side in picture.size)
        picture = picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    pixels = from_image(picture)
    return [to_image(view(pixels)).resize(size, Image.Resampling.LANCZOS) for view in views]
