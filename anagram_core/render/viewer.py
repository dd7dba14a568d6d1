"""What the browser's viewer is given: the tour, and images of its stills."""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from ..io.images import to_bytes, to_image
from ..s2co.attention import resize
from ..views import View, check_fit
from .lettering import font
from .motion import Tour, tour_of
from .plots import heat_map
from .stills import unit_of

_OVERLAY_SIDE = 128
_CARD_SIDE = 256
_CARD_LINES = "#2a3050"


@dataclass(frozen=True)
class Exhibit:
    pixels: Tensor  # (3, height, width) bytes
    scores: Sequence[float] = ()  # one for each view
    # By name: (views, rows, columns) in [0, 1], in the picture's frame.
    overlays: Mapping[str, Tensor] = field(default_factory=dict)


def show_of(
    exhibits: Sequence[Exhibit],
    views: Sequence[View],
    captions: Sequence[str],
    publish: Callable[[Image.Image], str],
) -> str:
    """As JSON. `publish` puts an image where the browser gets it, and names it."""
    height, width = exhibits[0].pixels.shape[-2:]
    check_fit(views, width, height)
    tour = tour_of(views, width, height)
    pictures = [
        {
            "stills": [publish(to_image(view(exhibit.pixels))) for view in tour.stills],
            "scores": list(exhibit.scores),
            "overlays": {
                name: [publish(image) for image in _heat_stills(maps, tour, width, height)]
                for name, maps in exhibit.overlays.items()
            },
        }
        for exhibit in exhibits
    ]
    show = {
        "captions": [caption or views[at].label for at, caption in enumerate(captions)],
        "rests": tour.rests,
        "moves": tour.moves,
        "legs": tour.legs,
        "pictures": pictures,
    }
    return json.dumps(show, default=vars, separators=(",", ":"))


def as_address(image: Image.Image) -> str:
    """Publishes a small image with no file."""
    image.save(file := BytesIO(), "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _heat_stills(maps: Tensor, tour: Tour, width: int, height: int) -> list[Image.Image]:
    """Each still shows the map of the view that it leads to."""
    size = tuple(-(-side * _OVERLAY_SIDE // max(width, height)) for side in (height, width))
    maps = resize(maps.float(), size)
    carried = (
        still.carry(maps[owner]) for still, owner in zip(tour.stills, tour.owners, strict=True)
    )
    return [to_image(to_bytes(heat_map(each.clamp(0, 1)).movedim(-1, 0))) for each in carried]


def card_for(view: View) -> Tensor:
    """A test card that `view` fits, with colour, fine lines and a letter that shows flips."""
    unit = unit_of([view])
    side = -(-_CARD_SIDE // unit) * unit if unit <= 4 * _CARD_SIDE else _CARD_SIDE
    y, x = np.indices((side, side)) / side
    colours = np.stack([0.1 + 0.85 * x, 0.2 + 0.5 * y, 0.9 - 0.4 * (x + y)], -1)
    card = Image.fromarray((255 * colours).astype(np.uint8))
    draw = ImageDraw.Draw(card)
    for at in (line * side // 8 for line in range(1, 8)):
        draw.line((at, 0, at, side), _CARD_LINES)
        draw.line((0, at, side, at), _CARD_LINES)
    draw.text((side / 2, side / 2), "R", "white", font(side * 3 // 4), "mm", stroke_width=6)
    return torch.from_numpy(np.array(card)).movedim(-1, 0)
