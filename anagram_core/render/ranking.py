"""A sheet of a batch's pictures that shows which were picked."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from ..io.images import to_bytes, to_image
from .lettering import font

_TILE, _LARGEST_SHEET = 200, 2048
_GROUND, _PICKED = "#222222", "#1d7a3e"


def ranking_sheet(pictures: Tensor, picked: Sequence[int]) -> Image.Image:
    """Every picture with its number. Those `picked`, best first, are framed and have their rank."""
    columns = math.ceil(math.sqrt(len(pictures)))
    side = min(_TILE, _LARGEST_SHEET // columns)
    edge, strip = side // 25, side // 5
    height = side + strip
    sheet = Image.new("RGB", (columns * side, math.ceil(len(pictures) / columns) * height), _GROUND)
    for at, picture in enumerate(pictures):
        won = at in picked
        tile = Image.new("RGB", (side - edge, height - edge), _PICKED if won else _GROUND)
        inner = (side - 3 * edge,) * 2
        small = ImageOps.pad(to_image(to_bytes(picture.clamp(0, 1))), inner, color=_GROUND)
        tile.paste(small if won else small.point(lambda level: level // 2), (edge, edge))
        label = f"{at + 1}: rank {picked.index(at) + 1}" if won else str(at + 1)
        middle = tile.width / 2, tile.height - (strip + edge) / 2
        ImageDraw.Draw(tile).text(middle, label, "white", font(side // 7), anchor="mm")
        sheet.paste(tile, (at % columns * side + edge // 2, at // columns * height + edge // 2))
    return sheet
