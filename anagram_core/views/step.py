"""One link in a view's chain."""

from __future__ import annotations

__lazy_modules__ = ["torch"]

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..errors import AnagramError
from ..options import Checked, options_of

PIXELS_PER_CELL = 8  # pixels along the side of a latent cell


@dataclass(frozen=True)
class Step(Checked):
    """Changes nothing. Each kind overrides what it does change; View says what the methods mean."""

    kind: ClassVar[str]
    only_moves: ClassVar[bool] = True

    @property
    def label(self) -> str:
        return self.kind

    @property
    def settings(self) -> dict[str, Any]:
        """All of them, so that a saved name outlives a change of defaults."""
        return {name: getattr(self, name) for name, _ in options_of(self)}

    @property
    def inverse(self) -> Step | None:
        """The step that undoes this one exactly, if there is one."""
        return None

    @property
    def coarseness(self) -> float:
        return 0.0

    def check_fit(self, width: int, height: int) -> None:
        """Refuse a picture of a size that the step cannot work on."""

    def keeps_grid(self, width: int, height: int) -> bool:
        return False

    def carry(self, grid: Tensor) -> Tensor:
        return grid

    def carry_back(self, grid: Tensor) -> Tensor:
        return grid

    def move(self, pictures: Tensor) -> Tensor:
        return self.carry(pictures)

    def back(self, pictures: Tensor) -> Tensor:
        return self.carry_back(pictures)

    def filter(self, pictures: Tensor) -> Tensor:
        return pictures

    def _check_square(self, width: int, height: int) -> None:
        if width != height:
            raise AnagramError(
                f"The view {self.label} needs a square picture, but this one is {width}x{height}. "
                "Make it square, or use flip_vertical, flip_horizontal or rotate_180."
            )


@dataclass(frozen=True)
class Negate(Step):
    """The photographic negative."""

    kind = "negate"
    only_moves = False

    @property
    def inverse(self) -> Negate:
        return self

    def move(self, pictures: Tensor) -> Tensor:
        return (1 if pictures.is_floating_point() else 255) - pictures

    def back(self, pictures: Tensor) -> Tensor:
        return self.move(pictures)


def in_floats(work: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """Do `work` in float32, where white is 1, and give back the type that came."""
    if values.dtype == torch.uint8:
        return (work(values / 255) * 255).round().clamp(0, 255).to(torch.uint8)
    return work(values.float()).to(values.dtype)
