"""Rearrangements with plain cuts: strips, tiles and a disc."""

import random
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..options import option
from .pieces import MAX_SEED, Piece, Rearrangement, circle, deranged, rectangle, rigid

SEED_HELP = "Which shuffle. The same seed gives the same one at every size."


@dataclass(frozen=True)
class Tiles(Rearrangement):
    """A grid of equal tiles, numbered row by row."""

    @abstractmethod
    def places(self) -> list[tuple[int, int]]:
        """For each tile, the number of its place in the view, and its quarter turns."""

    def outline(self, tile: int) -> np.ndarray:
        """About the tile's centre, in tiles."""
        return rectangle(-0.5, -0.5, 1, 1)

    def cut(self, width: int, height: int) -> list[Piece]:
        across = self.divisions
        size = np.array([width, height]) / across
        centres = (np.indices((across, across))[::-1].reshape(2, -1).T + 0.5) * size
        return [
            Piece(centres[tile] + self.outline(tile) * size, rigid(centres[tile], centres[to], by))
            for tile, (to, by) in enumerate(self.places())
        ]

    def owners(self, width: int, height: int) -> np.ndarray:
        across = self.divisions
        y, x = np.indices((height, width), sparse=True)
        return y * across // height * across + x * across // width


def _shuffled(across: int, seed: int) -> list[tuple[int, int]]:
    new_places = deranged(range(across**2), random.Random(seed))
    return [(new_places[tile], 0) for tile in range(across**2)]


@dataclass(frozen=True)
class PatchPermute(Tiles):
    """A few large tiles change places."""

    kind = "patch_permute"
    patches: int = option(4, "Tiles along each side.", 2, 32)
    seed: int = option(0, SEED_HELP, 0, MAX_SEED)

    @property
    def divisions(self) -> int:
        return self.patches

    def places(self) -> list[tuple[int, int]]:
        return _shuffled(self.patches, self.seed)


@dataclass(frozen=True)
class PixelPermute(Tiles):
    """Many small cells change places."""

    kind = "pixel_permute"
    cells: int = option(
        16, "Cells along each side. They are 8 px wide with 16 at 128 px, or 64 at 512 px.", 2, 128
    )
    seed: int = option(0, SEED_HELP, 0, MAX_SEED)

    @property
    def divisions(self) -> int:
        return self.cells

    def places(self) -> list[tuple[int, int]]:
        return _shuffled(self.cells, self.seed)


@dataclass(frozen=True)
class SquareHinge(Tiles):
    """Squares, hinged at their corners, make a quarter turn, each against its neighbours."""

    kind = "square_hinge"
    needs_square = True
    squares: int = option(4, "Squares along each side.", 2, 32)

    @property
    def divisions(self) -> int:
        return self.squares

    def places(self) -> list[tuple[int, int]]:
        tiles = range(self.squares**2)
        return [(tile, -1 if sum(divmod(tile, self.squares)) % 2 else 1) for tile in tiles]


@dataclass(frozen=True)
class Skew(Rearrangement):
    """Upright strips slide, each further than the last, and wrap round."""

    kind = "skew"
    strips: int = option(16, "Strips across the picture. More make a smoother slant.", 2, 256)
    slope: float = option(1.0, "How far the right edge drops below the left, in heights.", -4, 4)

    @property
    def divisions(self) -> int:
        return self.strips

    def _drops(self, height: int) -> np.ndarray:
        rows = np.floor(self.slope * (np.arange(self.strips) - self.strips // 2) + 0.5)
        return rows % self.strips * height / self.strips

    def cut(self, width: int, height: int) -> list[Piece]:
        wide = width / self.strips
        pieces = []
        for strip, drop in enumerate(self._drops(height)):
            stays = height - drop
            pieces.append(Piece(rectangle(strip * wide, 0, wide, stays), rigid((0, 0), (0, drop))))
            if drop:
                wraps = rectangle(strip * wide, stays, wide, drop)
                pieces.append(Piece(wraps, rigid((0, stays), (0, 0))))
        return pieces

    def owners(self, width: int, height: int) -> np.ndarray:
        drops = self._drops(height)
        counts = 1 + (drops > 0)
        y, x = np.indices((height, width), sparse=True)
        strip = x * self.strips // width
        return (counts.cumsum() - counts)[strip] + (y >= height - drops[strip])


@dataclass(frozen=True)
class InnerCircle(Rearrangement):
    """A disc in the middle turns, and the rest stays."""

    kind = "inner_circle"
    cuts_straight = False
    diameter: float = option(0.75, "The disc's width, as a share of the shorter side.", 0.1, 1)
    turns: int = option(2, "Quarter turns, clockwise.", 1, 3)

    @property
    def divisions(self) -> int:
        # A quarter turn takes pixels to pixels only if the sides are both even, or both odd.
        return 2 if self.turns % 2 else 1

    def _radius(self, width: int, height: int) -> float:
        return self.diameter * min(width, height) / 2

    def cut(self, width: int, height: int) -> list[Piece]:
        centre = np.array([width, height]) / 2
        rim = circle(centre, self._radius(width, height))
        return [
            Piece(rectangle(0, 0, width, height), rigid(centre, centre), hole=rim),
            Piece(rim, rigid(centre, centre, self.turns)),
        ]

    def owners(self, width: int, height: int) -> np.ndarray:
        y, x = np.indices((height, width), sparse=True)
        squared = (x + 0.5 - width / 2) ** 2 + (y + 0.5 - height / 2) ** 2
        return (squared < self._radius(width, height) ** 2).astype(np.intp)
