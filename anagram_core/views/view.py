"""A view: a chain of steps, applied from left to right. And which views go together."""

from __future__ import annotations

__lazy_modules__ = ["torch"]

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from ..errors import AnagramError
from .parsing import KINDS, read_step, write_step
from .step import Step
from .symmetries import SYMMETRIES, Symmetry
from .uv_map import UvMap

MAX_VIEWS, MAX_STEPS = 4, 16
_NEXT_STEP = re.compile(r"\+(?=\s*\w*\s*(?:[:+]|$))")  # any other plus is part of a file's name


@dataclass(frozen=True)
class View:
    """Pictures are (..., 3, height, width), as bytes or as floats in [0, 1].

    Grids are (..., height, width) of any resolution, such as latents and attention maps.
    """

    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if len(self.steps) > MAX_STEPS:
            raise AnagramError(f"A view can have up to {MAX_STEPS} steps. Leave some out.")

    @staticmethod
    def of(*steps: Step) -> View:
        """Neighbouring symmetries merge, and a step cancels with its inverse."""
        kept: list[Step] = []
        for step in steps:
            if kept and isinstance(last := kept[-1], Symmetry) and isinstance(step, Symmetry):
                kept.pop()
                step = last.then(step)
            if kept and kept[-1].inverse == step:
                kept.pop()
            elif step != Symmetry():
                kept.append(step)
        return View(tuple(kept))

    @staticmethod
    def parse(text: str, files: bool = True) -> View:
        """Read `rotate_90`, or `jigsaw:across=4,seed=3+negate`.

        Text that someone else wrote is read with `files` off, so that it cannot open one.
        """
        return View.of(*(read_step(step, files) for step in _NEXT_STEP.split(text)))

    @property
    def name(self) -> str:
        """What `parse` reads. It holds every setting, and the whole of a UV map."""
        return "+".join(map(write_step, self.steps)) or "identity"

    @property
    def label(self) -> str:
        """The kinds alone, for captions, messages and file names."""
        return "+".join(step.label for step in self.steps) or "identity"

    def then(self, after: View) -> View:
        return View.of(*self.steps, *after.steps)

    @property
    def has_inverse(self) -> bool:
        return all(step.inverse for step in self.steps)

    @property
    def inverse(self) -> View:
        if not self.has_inverse:
            raise AnagramError(
                f"The view {self.label} loses part of the picture, so it has no exact inverse."
            )
        return View(tuple(undo for step in reversed(self.steps) if (undo := step.inverse)))

    @property
    def is_symmetry(self) -> bool:
        return all(isinstance(step, Symmetry) for step in self.steps)

    @property
    def only_moves(self) -> bool:
        """Whether it has no negation and no filter."""
        return all(step.only_moves for step in self.steps)

    @property
    def coarseness(self) -> float:
        """0 with no filter; else the more it blurs, the higher."""
        return math.hypot(*(step.coarseness for step in self.steps))

    def keeps_grid(self, width: int, height: int) -> bool:
        """Whether at this size in pixels it only permutes whole latent cells."""
        return all(step.keeps_grid(width, height) for step in self.steps)

    def __call__(self, pictures: Tensor) -> Tensor:
        """What the eye sees."""
        for step in self.steps:
            pictures = step.filter(step.move(pictures))
        return pictures

    def move(self, pictures: Tensor) -> Tensor:
        """What the model is shown: every step but the filters. A warp's backdrop is white."""
        for step in self.steps:
            pictures = step.move(pictures)
        return pictures

    def back(self, pictures: Tensor) -> Tensor:
        """Undo `move`. What a warp does not cover is white."""
        for step in reversed(self.steps):
            pictures = step.back(pictures)
        return pictures

    def carry(self, grid: Tensor) -> Tensor:
        """The geometry alone, as near as the grid allows. A warp's backdrop is 0."""
        for step in self.steps:
            grid = step.carry(grid)
        return grid

    def carry_back(self, grid: Tensor) -> Tensor:
        for step in reversed(self.steps):
            grid = step.carry_back(grid)
        return grid


# Each view that needs no settings, as it is by default.
VIEWS = {name: View.of(symmetry) for name, symmetry in SYMMETRIES.items()} | {
    name: View.of(kind()) for name, kind in KINDS.items() if kind is not UvMap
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
                f"Prompts {first + 1} and {later + 1} have the same view, {view.label}. "
                "Give each its own: connect the prompt and an Anagram View to Anagram Set View, "
                "or give the command --view."
            )


def check_fit(views: Sequence[View], width: int, height: int) -> None:
    for view in views:
        for step in view.steps:
            step.check_fit(width, height)
