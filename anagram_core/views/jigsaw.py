"""A jigsaw with two solutions.

All tabs have one shape, so a piece fits wherever its four sides match, turned or not. Round the
rim the tabs point clockwise, and inside they alternate, which leaves only four shapes of piece.
"""

import math
import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..options import option
from .pieces import MAX_SEED, deranged, rigid
from .puzzles import SEED_HELP, Tiles

_TAB, _FLAT, _SOCKET = 1, 0, -1
_NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # (down, across), clockwise from the right
_HEAD, _NECK, _FILLET = 0.125, 0.07, 0.05  # radii, in tiles; a head wider than its neck locks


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
