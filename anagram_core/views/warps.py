"""Steps that bend the picture.

A point is a complex number x + iy, in picture widths from the centre, with y downwards.
NaN is nowhere. `aspect` is the picture's height over its width.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..options import option
from .step import Step

if TYPE_CHECKING:
    from torch import Tensor

NOWHERE = complex(math.nan, math.nan)
_PAPER = 1.0  # the backdrop is white
_SOLVED_AT = 256  # cells along each side
_NEWTON_STEPS = 4
_NUDGE = 1e-5


def centres(height: int, width: int, aspect: float) -> np.ndarray:
    """The points in the middle of a grid's cells."""
    y, x = np.indices((height, width), sparse=True)
    return (x + 0.5) / width - 0.5 + 1j * aspect * ((y + 0.5) / height - 0.5)


def shares(points: np.ndarray, aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """How far across and down the picture each point is, from 0 to 1."""
    return points.real + 0.5, points.imag / aspect + 0.5


def on_picture(points: np.ndarray, aspect: float) -> np.ndarray:
    return np.where((abs(points.real) < 0.5) & (abs(points.imag) < aspect / 2), points, NOWHERE)


def read_between(table: np.ndarray, points: np.ndarray, aspect: float) -> np.ndarray:
    """Bilinear values of a table that spans the picture. They run on straight past its rim."""
    corners, weights = [], []
    for share, cells in zip(shares(points, aspect), table.shape[::-1], strict=True):
        place = share * cells - 0.5
        corners.append(np.nan_to_num(place).clip(0, cells - 2).astype(np.intp))
        weights.append(place - corners[-1])
    (x, y), (right, down) = corners, weights
    top, bottom = (table[row, x] * (1 - right) + table[row, x + 1] * right for row in (y, y + 1))
    return top * (1 - down) + bottom * down


@dataclass(frozen=True)
class Warp(Step, ABC):
    """A kind need only say where it looks."""

    @abstractmethod
    def look(self, points: np.ndarray, aspect: float) -> np.ndarray:
        """The point of the picture that each point of the view shows."""

    def find(self, points: np.ndarray, aspect: float) -> np.ndarray:
        """The point of the view that shows each point of the picture, by Newton's method."""
        wanted = centres(_SOLVED_AT, _SOLVED_AT, aspect)
        found = self._first_guess(aspect)
        with np.errstate(invalid="ignore", divide="ignore"):
            for _ in range(_NEWTON_STEPS):
                seen = self.look(found, aspect)
                by_x, by_y = (self.look(found + _NUDGE * way, aspect) - seen for way in (1, 1j))
                miss = (wanted - seen).conj()
                area = (by_x.conj() * by_y).imag
                found = found + _NUDGE * ((miss * by_y).imag - 1j * (miss * by_x).imag) / area
            hits = abs(self.look(found, aspect) - wanted) < 0.25 / _SOLVED_AT
        return read_between(np.where(hits, found, NOWHERE), points, aspect)

    def _first_guess(self, aspect: float) -> np.ndarray:
        """For each cell of the picture, a point of the view that looks at it or near it."""
        looking = centres(2 * _SOLVED_AT, 2 * _SOLVED_AT, aspect)
        seen = on_picture(self.look(looking, aspect), aspect)
        sees = ~np.isnan(seen)
        x, y = (
            (share * _SOLVED_AT).astype(np.intp).clip(max=_SOLVED_AT - 1)
            for share in shares(seen[sees], aspect)
        )
        guess = np.full((_SOLVED_AT, _SOLVED_AT), NOWHERE)
        guess[y, x] = looking[sees]
        for reach in (1, -1, 2, -2, 4, -4, 8, -8):
            for axis in (0, 1):
                guess = np.where(np.isnan(guess), np.roll(guess, reach, axis), guess)
        return guess

    def uv(self, height: int, width: int, back: bool = False) -> np.ndarray:
        """(height, width, 2): how far across and down the picture each place of the view looks.

        From 0 to 1, and NaN on the backdrop. With `back`, where each place of the picture is seen.
        """
        aspect = height / width
        points = (self.find if back else self.look)(centres(height, width, aspect), aspect)
        return np.stack(shares(on_picture(points, aspect), aspect), -1).astype(np.float32)

    def carry(self, grid: Tensor) -> Tensor:
        return self._warped(grid, back=False, backdrop=0.0)

    def carry_back(self, grid: Tensor) -> Tensor:
        return self._warped(grid, back=True, backdrop=0.0)

    def move(self, pictures: Tensor) -> Tensor:
        return self._warped(pictures, back=False, backdrop=_PAPER)

    def back(self, pictures: Tensor) -> Tensor:
        return self._warped(pictures, back=True, backdrop=_PAPER)

    def _warped(self, grid: Tensor, back: bool, backdrop: float) -> Tensor:
        from .resampling import warped

        return warped(grid, self, back, backdrop)


@dataclass(frozen=True)
class Rotate(Warp):
    """The picture turned by any angle. Its corners leave the frame."""

    kind = "rotate"
    degrees: float = option(135.0, "Clockwise.", -360, 360)

    def look(self, points: np.ndarray, aspect: float) -> np.ndarray:
        return points * np.exp(-1j * math.radians(self.degrees))

    def find(self, points: np.ndarray, aspect: float) -> np.ndarray:
        return points * np.exp(1j * math.radians(self.degrees))
