"""Rearrangements with plain cuts: strips, tiles and a disc."""

import math
import random
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..options import option
from .pieces import MAX_SEED, Piece, Rearrangement, circle, deranged, rectangle, rigid

SEED_HELP = "Which shuffle. The same number gives the same one at every size."
_NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # (down, across), clockwise from the right
_HEAD, _NECK, _FILLET = 0.125, 0.07, 0.05  # radii, in tiles; a head wider than its neck locks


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
    diameter: float = option(0.75, "The disc's width, as a fraction of the shorter side.", 0.1, 1)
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


_TAB, _FLAT, _SOCKET = 1, 0, -1


def _tab_profile() -> tuple[np.ndarray, np.ndarray]:
    """Distances out from the edge, and half of the tab's width at each: a fillet, then the head."""
    past_the_neck = math.acos((_NECK + _FILLET) / (_HEAD + _FILLET))  # where the two arcs touch
    head_centre = _FILLET + (_HEAD + _FILLET) * math.sin(past_the_neck)
    fillet = np.linspace(-math.pi / 2, past_the_neck, 10, endpoint=False)
    head = np.linspace(-past_the_neck, math.pi / 2, 16)
    return (
        np.concatenate([_FILLET * (1 + np.sin(fillet)), head_centre + _HEAD * np.sin(head)]),
        np.concatenate([_NECK + _FILLET * (1 - np.cos(fillet)), _HEAD * np.cos(head)]),
    )


_DEPTHS, _HALF_WIDTHS = _tab_profile()


@dataclass(frozen=True)
class Jigsaw(Tiles):
    """Interlocking pieces travel and turn, and fit together a second way."""

    kind = "jigsaw"
    needs_square = True
    cuts_straight = False
    across: int = option(4, "Pieces along each side.", 2, 16)
    seed: int = option(0, SEED_HELP, 0, MAX_SEED)

    @property
    def divisions(self) -> int:
        return self.across

    def sides(self, tile: int, turns: int = 0) -> tuple[int, ...]:
        """Clockwise from the right, once the piece has been turned."""
        return tuple(self._side(tile, (side - turns) % 4) for side in range(4))

    def _side(self, tile: int, side: int) -> int:
        row, column = divmod(tile, self.across)
        down, right = _NEIGHBOURS[side]
        ends = (row, column), (row + down, column + right)
        last = self.across - 1
        if not all(0 <= at <= last for at in ends[1]):
            return _FLAT
        if all(0 in end or last in end for end in ends):
            clockwise = (2 * column - last) * down > (2 * row - last) * right
            return _TAB if clockwise else _SOCKET
        return _SOCKET if (row + column + side) % 2 else _TAB

    def places(self) -> list[tuple[int, int]]:
        alike = defaultdict(list)
        for tile in range(self.across**2):
            alike[min(self.sides(tile, turns) for turns in range(4))].append(tile)
        chance = random.Random(self.seed)
        while True:
            places = {}
            for tiles in alike.values():
                for tile, to in deranged(tiles, chance).items():
                    fits = [by for by in range(4) if self.sides(tile, by) == self.sides(to)]
                    places[tile] = to, max(fits, key=lambda by: (by > 0, chance.random()))
            # If all turn alike, a small puzzle has only been turned whole.
            if len({turns for _, turns in places.values()}) > 1:
                return [places[tile] for tile in sorted(places)]

    def outline(self, tile: int) -> np.ndarray:
        out = np.concatenate([_DEPTHS, _DEPTHS[-2::-1]])
        along = np.concatenate([-_HALF_WIDTHS, _HALF_WIDTHS[-2::-1]])
        edges = []
        for turns, side in enumerate(self.sides(tile)):
            tab = np.stack([0.5 + side * out, along], 1) if side else np.empty((0, 2))
            edges.append(np.vstack([(0.5, -0.5), tab]) @ rigid((0, 0), (0, 0), turns)[:, :2].T)
        return np.vstack(edges)

    def owners(self, width: int, height: int) -> np.ndarray:
        owners = super().owners(width, height)
        size = width // self.across
        centres = (np.arange(size) + 0.5) / size
        half_widths = np.interp(centres[::-1], _DEPTHS, _HALF_WIDTHS, right=0)
        right_socket = abs(2 * np.arange(size) + 1 - size)[:, None] < 2 * size * half_widths
        for tile in range(self.across**2):
            top, left = (size * at for at in divmod(tile, self.across))
            square = owners[top : top + size, left : left + size]
            for turns, side in enumerate(self.sides(tile)):
                if side == _SOCKET:
                    down, right = _NEIGHBOURS[turns]
                    square[np.rot90(right_socket, -turns)] = tile + down * self.across + right
        return owners
