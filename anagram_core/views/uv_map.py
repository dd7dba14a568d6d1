"""A warp of the user's own. The map is kept in the view's name, so a result needs no other file."""

import base64
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ..errors import AnagramError
from ..options import option
from .warps import NOWHERE, Warp, read_between

_SIDE = 128  # samples kept along each side
_BACKDROP = 2**16 - 1
_BYTES = 2 * _SIDE * _SIDE * 2


@dataclass(frozen=True)
class UvMap(Warp):
    """Any lens or mirror, as a picture whose red and green say where each place looks."""

    kind = "uv_map"
    origin: str = option(
        "top_left",
        "The corner where red and green are 0. Blender and Nuke count from the bottom.",
        choices=("top_left", "bottom_left"),
    )
    table: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.isnan(self._samples).all():
            raise AnagramError(
                "This UV map is all blue. Where it shows the picture, make its blue 0."
            )

    @staticmethod
    def table_of(colours: np.ndarray) -> str:
        """From (3, height, width) in [0, 1]. Places that are more than half blue are backdrop."""
        red, green = (_resized(channel) for channel in np.nan_to_num(colours[:2]))
        backdrop = _resized(colours[2] > 0.5) > 0
        levels = (np.stack([red, green]).clip(0, 1) * (_BACKDROP - 1)).round()
        samples = np.where(backdrop, _BACKDROP, levels).astype("<u2")
        # A smooth map's differences are small, and pack well. They wrap round, as their sums do.
        steps = np.diff(samples, prepend=np.uint16(0)).astype("<u2")
        return base64.urlsafe_b64encode(zlib.compress(steps.tobytes(), 9)).decode()

    @cached_property
    def _samples(self) -> np.ndarray:
        try:
            packed = zlib.decompressobj().decompress(base64.urlsafe_b64decode(self.table), _BYTES)
            steps = np.frombuffer(packed, "<u2").reshape(2, _SIDE, _SIDE)
        except (ValueError, zlib.error) as error:
            raise AnagramError(
                "The UV map is missing or damaged. Give its picture: uv_map:file=lens.png."
            ) from error
        samples = steps.cumsum(-1, dtype=np.uint16)
        across, down = samples / (_BACKDROP - 1) - 0.5
        points = across + 1j * (down if self.origin == "top_left" else -down)
        return np.where(samples[0] == _BACKDROP, NOWHERE, points)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"table": self.table}

    def look(self, points: np.ndarray, aspect: float) -> np.ndarray:
        seen = read_between(self._samples, points, aspect)
        return seen.real + 1j * aspect * seen.imag


def _resized(channel: np.ndarray) -> np.ndarray:
    image = Image.fromarray(channel.astype(np.float32))
    return np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
