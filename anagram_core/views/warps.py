"""Steps that bend the picture.

A point is a complex number x + iy, in picture widths from the centre, with y downwards.
NaN is nowhere. `aspect` is the picture's height over its width.
"""

from __future__ import annotations

__lazy_modules__ = ["torch", "torch.nn"]

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..options import option
from .step import Step, in_floats
from .tables import kept

NOWHERE = complex(math.nan, math.nan)
_PAPER = 1.0  # the backdrop is white
_SOLVED_AT = 256  # cells along each side
_NEWTON_STEPS = 4
_NUDGE = 1e-5
_TAPS = np.array([1, 2, 4, 8, 16])  # along each side of a pixel
_TAP_SPACING = 1.25  # the widest gap between taps, in pixels of the source
_LEAST_WEIGHT = 0.05


def centres(height: int, width: int, aspect: float) -> np.ndarray:
    """The points in the middle of a grid's cells."""
    y, x = np.indices((height, width), sparse=True)
    return (x + 0.5) / width - 0.5 + 1j * aspect * ((y + 0.5) / height - 0.5)


def _across_and_down(points: np.ndarray, aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """How far across and down the picture each point is, from 0 to 1."""
    return points.real + 0.5, points.imag / aspect + 0.5


def on_picture(points: np.ndarray, aspect: float) -> np.ndarray:
    return np.where((abs(points.real) < 0.5) & (abs(points.imag) < aspect / 2), points, NOWHERE)


def read_between(table: np.ndarray, points: np.ndarray, aspect: float) -> np.ndarray:
    """Bilinear values of a table that spans the picture. They run on straight past its rim."""
    corners, weights = [], []
    for share, cells in zip(_across_and_down(points, aspect), table.shape[::-1], strict=True):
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
            for share in _across_and_down(seen[sees], aspect)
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
        return np.stack(_across_and_down(on_picture(points, aspect), aspect), -1).astype(np.float32)

    def carry(self, grid: Tensor) -> Tensor:
        return _warped(grid, self, back=False, backdrop=0.0)

    def carry_back(self, grid: Tensor) -> Tensor:
        return _warped(grid, self, back=True, backdrop=0.0)

    def move(self, pictures: Tensor) -> Tensor:
        return _warped(pictures, self, back=False, backdrop=_PAPER)

    def back(self, pictures: Tensor) -> Tensor:
        return _warped(pictures, self, back=True, backdrop=_PAPER)


@dataclass(frozen=True)
class Rotate(Warp):
    """The picture turned by any angle. Its corners leave the frame."""

    kind = "rotate"
    degrees: float = option(135.0, "Clockwise.", -360, 360)

    def look(self, points: np.ndarray, aspect: float) -> np.ndarray:
        return points * np.exp(-1j * math.radians(self.degrees))

    def find(self, points: np.ndarray, aspect: float) -> np.ndarray:
        return points * np.exp(1j * math.radians(self.degrees))


class _Plan(NamedTuple):
    readable: Tensor  # (height, width): 0 on the source's own backdrop, which must not bleed in
    taps: list[Tensor]  # (1, pixels, taps, 2) for each group of pixels with like footprints
    order: Tensor  # each pixel's place among the groups' results
    gain: Tensor  # (height * width,): makes up for unreadable taps; 0 on the backdrop


def _warped(grid: Tensor, warp: Warp, back: bool, backdrop: float) -> Tensor:
    """Each pixel averages as many samples as its footprint needs."""
    height, width = grid.shape[-2:]
    plan = _plan(width, height, warp, back, grid.device)

    def resampled(values: Tensor) -> Tensor:
        means = _means(values * plan.readable, plan.taps, plan.order)
        return torch.where(plan.gain > 0, means * plan.gain, backdrop).view(grid.shape)

    return in_floats(resampled, grid)


def _means(values: Tensor, taps: list[Tensor], order: Tensor) -> Tensor:
    planes = values.reshape(1, -1, *values.shape[-2:])
    groups = [functional.grid_sample(planes, at, align_corners=False)[0].mean(-1) for at in taps]
    backdrop = planes.new_zeros(planes.shape[1], 1)
    return torch.cat([backdrop, *groups], 1).gather(1, order.expand(planes.shape[1], -1))


@kept
def _plan(width: int, height: int, warp: Warp, back: bool, device: torch.device) -> _Plan:
    taps, order = _footprints(warp.uv(height, width, back))
    readable = warp.uv(height, width)[..., 0] >= 0 if back else np.ones((height, width))
    mask = torch.from_numpy(readable).float()
    weights = _means(mask, taps, order)[0]
    gain = torch.where(weights > _LEAST_WEIGHT, 1 / weights, 0)
    return _Plan(mask.to(device), [at.to(device) for at in taps], order.to(device), gain.to(device))


def _footprints(uv: np.ndarray) -> tuple[list[Tensor], Tensor]:
    height, width = uv.shape[:2]
    pixels = uv[..., 0] * width + 1j * (uv[..., 1] * height)
    across, down = (_slope(pixels, axis).ravel() for axis in (1, 0))
    pixels = pixels.ravel()
    wide, tall = (np.searchsorted(_TAPS[:-1], abs(side) / _TAP_SPACING) for side in (across, down))
    groups = np.where(np.isnan(pixels), -1, wide * len(_TAPS) + tall)
    taps, order, placed = [], np.zeros(pixels.size, np.int64), 1
    for group in np.flatnonzero(np.bincount(groups[groups >= 0])):
        at = np.flatnonzero(groups == group)
        counts = _TAPS[list(divmod(group, len(_TAPS)))]
        x, y = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5) / int(n) - 0.5 for n in counts))
        points = pixels[at, None] + across[at, None] * x.ravel() + down[at, None] * y.ravel()
        scale = torch.tensor([2 / width, 2 / height])
        taps.append(torch.view_as_real(torch.from_numpy(points)).float()[None] * scale - 1)
        order[at] = np.arange(placed, placed + at.size)
        placed += at.size
    return taps, torch.from_numpy(order)


def _slope(points: np.ndarray, axis: int) -> np.ndarray:
    """The step to the nearer neighbour, so that an edge or a tear does not count as shrinking."""
    before, after = (way * (points - np.roll(points, way, axis)) for way in (1, -1))
    return np.nan_to_num(np.where(np.isnan(after) | (abs(before) < abs(after)), before, after))
