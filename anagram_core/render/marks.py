"""What a picture's views ask to be drawn on it, in millimetres from its top left corner."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..errors import AnagramError
from ..views import Rearrangement, Step, Symmetry, View, Warp
from ..views.mirrors import CylinderMirror, Mirror
from ..views.pieces import circle
from .directions import aids_for

_USUAL_MM = 180.0
_LEAST_MM, _MOST_MM = 10, 2000
_EDGES = {(0, 1): "lower", (0, -1): "upper", (1, 0): "right", (-1, 0): "left"}
Point = tuple[float, float]
Segment = tuple[Point, Point]
_DECIMALS = 3  # of a millimetre


@dataclass(frozen=True)
class Marks:
    width: float
    height: float
    cuts: list[np.ndarray]
    footprints: list[np.ndarray]
    notes: list[str]

    @staticmethod
    def of(views: Sequence[View], pixels: tuple[int, int], width_mm: float) -> "Marks":
        width = _true_width(views, width_mm) or _USUAL_MM * min(1, pixels[0] / pixels[1])
        size = width, width * pixels[1] / pixels[0]
        if min(size) < _LEAST_MM or max(size) > _MOST_MM:
            raise AnagramError(
                f"The print would be {size[0]:.0f} by {size[1]:.0f} mm. "
                f"Choose a width that keeps both sides from {_LEAST_MM} to {_MOST_MM} mm."
            )
        outlines, footprints, notes = [], [], []
        for number, view in enumerate(views, 1):
            turn, steps = _physical(view)
            (frame,) = turn.inverse.pieces(*pixels)
            first, scale = steps[0] if steps else None, width / pixels[0]
            if isinstance(first, Rearrangement):
                outlines += [frame.moved(each.outline) * scale for each in first.pieces(*pixels)]
                notes.append(f"View {number}: cut along the lines, and lay the pieces as shown.")
            elif isinstance(first, Mirror):
                foot = np.array(size) / 2 + (first.foot_mm.real, first.foot_mm.imag)
                rim = circle(frame.moved(foot / scale) * scale, first.diameter_mm / 2)
                footprints.append(np.vstack([rim, rim[0]]))
                edge = _EDGES[tuple(frame.matrix[:, 1].round())]
                notes.append(f"View {number}: {_how_to_look(first, edge)}")
            if any(isinstance(step, Rearrangement | Mirror) for step in steps[1:]):
                notes.append(f"View {number}: what follows its {steps[0].label} is not marked.")
            notes += [f"View {number}: {aid}" for aid in aids_for(view)]
        return Marks(*size, strokes(outlines), footprints, notes)

    def svg(self) -> str:
        """The cuts alone, at true size, for a cutting machine."""
        width, height = f"{self.width:g}", f"{self.height:g}"
        lines = (" ".join(f"{x:g},{y:g}" for x, y in cut) for cut in self.cuts)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}mm" height="{height}mm" '
            f'viewBox="0 0 {width} {height}" fill="none" stroke="red" stroke-width="0.1">\n'
            + "".join(f'<polyline points="{points}"/>\n' for points in lines)
            + "</svg>\n"
        )


def _physical(view: View) -> tuple[Symmetry, tuple[Step, ...]]:
    """How the whole sheet is first turned, and the steps that then move any of it."""
    steps = View.of(
        *(s for s in view.steps if isinstance(s, Symmetry | Rearrangement | Warp))
    ).steps
    if steps and isinstance(steps[0], Symmetry):
        return steps[0], steps[1:]
    return Symmetry(), steps


def _true_width(views: Sequence[View], asked: float) -> float:
    needed = {step.picture_mm for view in views for step in view.steps if isinstance(step, Mirror)}
    if len(needed) > 1:
        raise AnagramError(
            "These mirrors need prints of different sizes. Give them one picture_mm."
        )
    width = needed.pop() if needed else asked
    if asked not in (0, width):
        raise AnagramError(
            f"This picture's mirror works only on a print {width:g} mm wide. Leave width_mm at 0, "
            f"or make the picture again with picture_mm={asked:g}."
        )
    return width


def _how_to_look(mirror: Mirror, edge: str) -> str:
    wide, up = f"{mirror.diameter_mm:g} mm wide", f"{mirror.eye_height_mm:g} mm above the paper"
    if isinstance(mirror, CylinderMirror):
        return (
            f"stand a mirror tube {wide} on the circle. Look from beyond the {edge} edge, "
            f"{mirror.eye_distance_mm:g} mm from the tube and {up}."
        )
    return (
        f"stand a mirror cone {wide} and {mirror.height_mm:g} mm tall on the circle. "
        f"Look straight down on its tip with one eye, from {up}."
    )


def strokes(outlines: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Pieces' outlines as the strokes of a knife: each cut once, in as few strokes as is easy."""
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
