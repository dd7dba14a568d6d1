"""Views: the ways in which one picture is looked at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

from .errors import AnagramError

if TYPE_CHECKING:
    from torch import Tensor

MAX_VIEWS = 4


@dataclass(frozen=True)
class View:
    """One of the square's eight symmetries: a transposition, then flips of rows and columns.

    Each only moves cells, so it is exact on pixels and keeps Gaussian noise Gaussian.
    """

    transposes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False

    @staticmethod
    def parse(text: str) -> View:
        """Read a name, or names joined by "+" and applied from left to right."""
        names = [name.strip() for name in text.split("+")]
        for name in names:
            if name not in VIEWS:
                raise AnagramError(f"There is no view {name!r}. Use one of: {', '.join(VIEWS)}.")
        return reduce(View.then, (VIEWS[name] for name in names))

    @property
    def name(self) -> str:
        return next(name for name, view in VIEWS.items() if view == self)

    @property
    def inverse(self) -> View:
        return View(True, self.flips_columns, self.flips_rows) if self.transposes else self

    def then(self, after: View) -> View:
        rows, columns = self.flips_rows, self.flips_columns
        if after.transposes:
            rows, columns = columns, rows
        return View(
            self.transposes != after.transposes,
            rows != after.flips_rows,
            columns != after.flips_columns,
        )

    def __call__(self, grid: Tensor) -> Tensor:
        """Move the last two axes of `grid`: (..., height, width)."""
        if self.transposes:
            grid = grid.mT
        axes = [axis for axis, flips in ((-2, self.flips_rows), (-1, self.flips_columns)) if flips]
        return grid.flip(axes) if axes else grid


VIEWS = {
    "identity": View(),
    "flip_vertical": View(flips_rows=True),
    "flip_horizontal": View(flips_columns=True),
    "flip_diagonal": View(transposes=True),
    "flip_antidiagonal": View(True, True, True),
    "rotate_90": View(transposes=True, flips_columns=True),  # clockwise
    "rotate_180": View(flips_rows=True, flips_columns=True),
    "rotate_270": View(transposes=True, flips_rows=True),
}


def check_count(views: int) -> None:
    if not 2 <= views <= MAX_VIEWS:
        raise AnagramError(
            f"An anagram needs 2 to {MAX_VIEWS} prompts, each with its view, but got {views}."
        )


def check_views(views: Sequence[View]) -> None:
    check_count(len(views))
    for later, view in enumerate(views):
        if (first := views.index(view)) != later:
            raise AnagramError(
                f"Prompts {first + 1} and {later + 1} have the same view, {view.name}. "
                "Give each prompt a view of its own."
            )


def check_fit(views: Sequence[View], width: int, height: int) -> None:
    for view in views:
        if view.transposes and width != height:
            raise AnagramError(
                f"The view {view.name} needs a square picture, but this one is {width}x{height}. "
                "Make it square, or use flip_vertical, flip_horizontal or rotate_180."
            )
