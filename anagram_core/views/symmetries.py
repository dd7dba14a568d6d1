"""The flips and right-angle turns of the whole picture."""

from __future__ import annotations

__lazy_modules__ = ["torch"]

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from .pieces import Piece, rectangle
from .step import Step


@dataclass(frozen=True)
class Symmetry(Step):
    """One of the square's eight symmetries: a transposition, then flips of rows and columns."""

    transposes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False

    @property
    def label(self) -> str:
        return next(name for name, symmetry in SYMMETRIES.items() if symmetry == self)

    @property
    def inverse(self) -> Symmetry:
        return Symmetry(True, self.flips_columns, self.flips_rows) if self.transposes else self

    def then(self, after: Symmetry) -> Symmetry:
        rows, columns = self.flips_rows, self.flips_columns
        if after.transposes:
            rows, columns = columns, rows
        return Symmetry(
            self.transposes != after.transposes,
            rows != after.flips_rows,
            columns != after.flips_columns,
        )

    def check_fit(self, width: int, height: int) -> None:
        if self.transposes:
            self._check_square(width, height)

    def keeps_grid(self, width: int, height: int) -> bool:
        return True

    def carry(self, grid: Tensor) -> Tensor:
        if self.transposes:
            grid = grid.mT
        axes = [axis for axis, flips in ((-2, self.flips_rows), (-1, self.flips_columns)) if flips]
        return grid.flip(axes) if axes else grid

    def carry_back(self, grid: Tensor) -> Tensor:
        return self.inverse.carry(grid)

    def pieces(self, width: int, height: int) -> list[Piece]:
        matrix = np.eye(3)[[1, 0] if self.transposes else [0, 1]]
        sides = matrix @ (width, height, 0)
        for axis, flips in enumerate((self.flips_columns, self.flips_rows)):
            if flips:
                matrix[axis] = (0, 0, sides[axis]) - matrix[axis]
        return [Piece(rectangle(0, 0, width, height), matrix)]


SYMMETRIES = {
    "identity": Symmetry(),
    "flip_vertical": Symmetry(flips_rows=True),
    "flip_horizontal": Symmetry(flips_columns=True),
    "flip_diagonal": Symmetry(transposes=True),
    "flip_antidiagonal": Symmetry(True, True, True),
    "rotate_90": Symmetry(transposes=True, flips_columns=True),  # clockwise
    "rotate_180": Symmetry(flips_rows=True, flips_columns=True),
    "rotate_270": Symmetry(transposes=True, flips_rows=True),
}
