"""Steps that cut the picture into rigid pieces and lay them another way."""

from __future__ import annotations

__lazy_modules__ = ["torch"]

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import AnagramError
from ..options import Option
from .step import PIXELS_PER_CELL, Step, in_floats
from .tables import kept

MAX_SEED = 2**32 - 1
_CIRCLE_CORNERS = 180


@dataclass(frozen=True, eq=False)
class Piece:
    """In pixels from the picture's top left corner, x before y."""

    outline: np.ndarray  # (corners, 2), in the picture
    matrix: np.ndarray  # (2, 3): takes (x, y, 1) in the picture to its place in the view
    hole: np.ndarray | None = None  # the outline of a later piece that lies inside this one

    def moved(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    @property
    def inverse(self) -> Piece:
        matrix = np.linalg.inv(np.vstack([self.matrix, (0, 0, 1)]))[:2]
        hole = None if self.hole is None else self.moved(self.hole)
        return Piece(self.moved(self.outline), matrix, hole)


def rectangle(left: float, top: float, width: float, height: float) -> np.ndarray:
    right, bottom = left + width, top + height
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def circle(centre: np.ndarray, radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
    return centre + radius * np.stack([np.cos(angles), np.sin(angles)], 1)


def rigid(start: ArrayLike, end: ArrayLike, turns: int = 0) -> np.ndarray:
    """The map that takes `start` to `end`, with clockwise quarter turns about it."""
    turn = np.linalg.matrix_power(np.array([[0, -1], [1, 0]]), turns % 4)
    return np.column_stack([turn, np.asarray(end, float) - turn @ np.asarray(start)])


def deranged[T](places: Sequence[T], chance: random.Random) -> dict[T, T]:
    """A new place for each, all in one cycle so that none stays."""
    # Python keeps `random()` the same from version to version, but not `shuffle()`.
    cycle = sorted(places, key=lambda _: chance.random())
    return dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))


@dataclass(frozen=True)
class Rearrangement(Step, ABC):
    """An exact permutation of pixels. A kind says how it cuts, and which piece owns each pixel."""

    undone: bool = field(default=False, kw_only=True)

    needs_square: ClassVar[bool] = False
    cuts_straight: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        Option(False, "Whether it runs backwards.").check("undone", self.undone)

    @property
    @abstractmethod
    def divisions(self) -> int:
        """What the picture's sides must be multiples of."""

    @abstractmethod
    def cut(self, width: int, height: int) -> list[Piece]: ...

    @abstractmethod
    def owners(self, width: int, height: int) -> np.ndarray:
        """(height, width): each pixel's piece, as a place in `cut`."""

    def pieces(self, width: int, height: int) -> list[Piece]:
        return [piece.inverse if self.undone else piece for piece in self.cut(width, height)]

    def sources(self, width: int, height: int) -> np.ndarray:
        """For each pixel of the view, row by row, the number of the picture's pixel it shows."""
        matrices = np.stack([piece.matrix for piece in self.cut(width, height)]).astype(np.float32)
        owners = self.owners(width, height)
        y, x = np.indices((height, width), np.float32, sparse=True)
        column, row = (
            (by_x[owners] * (x + 0.5) + by_y[owners] * (y + 0.5) + shift[owners]).astype(np.int64)
            for by_x, by_y, shift in matrices.transpose(1, 2, 0)
        )
        targets = (row * width + column).ravel()
        if self.undone:
            return targets
        sources = np.empty_like(targets)
        sources[targets] = np.arange(targets.size)
        return sources

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"undone": True} if self.undone else {})

    @property
    def inverse(self) -> Rearrangement:
        return replace(self, undone=not self.undone)

    def check_fit(self, width: int, height: int) -> None:
        if self.needs_square:
            self._check_square(width, height)
        if width % self.divisions or height % self.divisions:
            unit = math.lcm(self.divisions, PIXELS_PER_CELL)
            near = "x".join(str(max(1, round(side / unit)) * unit) for side in (width, height))
            raise AnagramError(
                f"The view {self.label} needs sides that divide by {self.divisions}, but this "
                f"picture is {width}x{height}. Make it {near}, or change the view's settings."
            )

    def keeps_grid(self, width: int, height: int) -> bool:
        return (
            self.cuts_straight and math.gcd(width, height) % (PIXELS_PER_CELL * self.divisions) == 0
        )

    def carry(self, grid: Tensor) -> Tensor:
        return _rearranged(grid, self)

    def carry_back(self, grid: Tensor) -> Tensor:
        return self.inverse.carry(grid)

    def move(self, pictures: Tensor) -> Tensor:
        self.check_fit(pictures.shape[-1], pictures.shape[-2])
        return self.carry(pictures)

    def back(self, pictures: Tensor) -> Tensor:
        return self.inverse.move(pictures)


def _rearranged(grid: Tensor, step: Rearrangement) -> Tensor:
    height, width = grid.shape[-2:]
    finer = step.divisions // math.gcd(step.divisions, height, width)
    if finer == 1:
        sources = _sources(width, height, step, grid.device)
        return grid.flatten(-2).gather(-1, sources.expand(*grid.shape[:-2], -1)).view(grid.shape)

    def through_a_finer_grid(values: Tensor) -> Tensor:
        fine = values.repeat_interleave(finer, -1).repeat_interleave(finer, -2)
        moved = _rearranged(fine, step).view(*grid.shape[:-2], height, finer, width, finer)
        return moved.mean((-3, -1))

    return in_floats(through_a_finer_grid, grid)


@kept
def _sources(width: int, height: int, step: Rearrangement, device: torch.device) -> Tensor:
    if step.needs_square:
        step.check_fit(width, height)
    return torch.from_numpy(step.sources(width, height)).to(device)
