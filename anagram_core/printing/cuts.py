"""Pieces' outlines as the strokes of a knife: each cut once, and in as few strokes as is easy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

Point = tuple[float, float]
Segment = tuple[Point, Point]
_DECIMALS = 3  # of a millimetre


def strokes(outlines: Iterable[np.ndarray]) -> list[np.ndarray]:
    neighbours: dict[Point, list[Point]] = defaultdict(list)
    for start, end in sorted(_segments(outlines)):
        neighbours[start].append(end)
        neighbours[end].append(start)
    # A stroke that starts where an odd number of cuts meet need not stop half way along a line.
    starts = sorted(neighbours, key=lambda point: len(neighbours[point]) % 2 == 0)
    found = []
    for start in starts:
        while neighbours[start]:
            found.append(np.array(_walk(start, neighbours)))
    return found


def _segments(outlines: Iterable[np.ndarray]) -> set[Segment]:
    # The nudge keeps two copies of a point from rounding to either side of a tie.
    rings = [[(x, y) for x, y in (each + 1e-7).round(_DECIMALS).tolist()] for each in outlines]
    stops: dict[tuple[int, float], set[Point]] = defaultdict(set)
    for point in (point for ring in rings for point in ring):
        stops[0, point[0]].add(point)
        stops[1, point[1]].add(point)

    def split(start: Point, end: Point) -> Iterator[Segment]:
        """A straight side may run along parts of several pieces."""
        on_line = (stops[axis, start[axis]] for axis in (0, 1) if start[axis] == end[axis])
        return pairwise(sorted(at for at in next(on_line, (start, end)) if start <= at <= end))

    sides = {(min(side), max(side)) for ring in rings for side in pairwise([*ring, ring[0]])}
    return {part for side in sides for part in split(*side)}


def _walk(start: Point, neighbours: dict[Point, list[Point]]) -> list[Point]:
    """Go as straight as the cuts allow, and use them up."""
    stroke, heading = [start], 1 + 0j
    while ways := neighbours[here := stroke[-1]]:
        headings = {way: complex(*way) - complex(*here) for way in ways}
        turns = {way: abs(np.angle(headings[way] / heading)) for way in ways}
        ahead = min(turns, key=turns.__getitem__)
        ways.remove(ahead)
        neighbours[ahead].remove(here)
        stroke.append(ahead)
        heading = headings[ahead]
    return stroke
