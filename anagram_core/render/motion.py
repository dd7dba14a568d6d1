"""How a picture moves to each view, as plain data. frames.py and web/motion.js both draw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..views import Piece, Rearrangement, Step, Symmetry, View, Warp
from ..views.hybrids import HybridDistance, HybridMotion
from ..views.puzzles import SquareHinge, Tiles
from ..views.warps import Rotate

_TIMES = np.linspace(0, 1, 49)  # of the keys
_FIELD_SIDE = 128
_TILT = 0.2  # a flipping card is seen a little from the side, or it would only seem squashed
_SPREAD = 0.7  # how far a puzzle's pieces part on their way
_SHAKES = 6
_FARTHEST = 0.003  # a blur's sigma, as a share of the frame, at which the eye loses it


@dataclass(frozen=True)
class Sprite:
    """A piece in motion. All is in the picture's pixels, x before y."""

    box: list[float]  # left, top, right, bottom
    outline: list[list[float]] | None  # None if the piece fills its box
    shift: list[float]  # of the box's centre, from start to end
    spin: int  # which of a key's spins turns it about that centre


@dataclass(frozen=True)
class Key:
    """One moment of a move. Between two keys, every number runs straight."""

    travel: float  # how far along their way the sprites or the field are
    blend: float  # the opacity of the end's still, over all the rest
    spread: float  # scales the sprites' distances from the middle
    zoom: float
    sway: list[float]  # of everything, in the picture's widths
    spins: list[list[list[float]]]  # 2x2 matrices


@dataclass(frozen=True)
class Move:
    """One step of a view. It moves the still `start`, by sprites or by a field, into `end`."""

    seconds: float
    keys: list[Key]
    sprites: list[Sprite]
    field: list[list[list[float]]] | None = None  # a square grid of where the end looks, in [0, 1]
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class Tour:
    """The way through all views, and back to the first."""

    stills: list[View]  # what is seen between moves
    owners: list[int]  # for each still, the view that it leads to
    rests: list[int]  # each view's still
    moves: list[Move]
    legs: list[list[tuple[int, bool]]]  # from each view to the next: moves, and whether backward


def tour_of(views: Sequence[View], width: int, height: int) -> Tour:
    owners = {view: views.index(view) for view in views}
    moves: dict[tuple[View, Step], Move] = {}

    def walk(here: View, steps: Sequence[Step], owner: int) -> list[int]:
        numbers = []
        for step in steps:
            there = here.then(View.of(step))
            for still in (here, there):
                owners.setdefault(still, owner)
            if (here, step) not in moves:
                start, end = (list(owners).index(still) for still in (here, there))
                moves[here, step] = replace(move_of(step, width, height), start=start, end=end)
            numbers.append(list(moves).index((here, step)))
            here = there
        return numbers

    legs = []
    for at, view in enumerate(views):
        following = (at + 1) % len(views)
        undone, done = view.steps, views[following].steps
        if view.is_symmetry and views[following].is_symmetry:  # one turn or flip gets there
            back, on = [], walk(view, view.inverse.then(views[following]).steps, following)
        else:
            shared = _shared_start(undone, done)
            fork = View(done[:shared])
            back, on = walk(fork, undone[shared:], at), walk(fork, done[shared:], following)
        legs.append([(move, True) for move in back[::-1]] + [(move, False) for move in on])
    stills = list(owners)
    rests = [stills.index(view) for view in views]
    return Tour(stills, list(owners.values()), rests, list(moves.values()), legs)


def _shared_start(first: Sequence[Step], second: Sequence[Step]) -> int:
    same = [one == other for one, other in zip(first, second, strict=False)]
    return [*same, False].index(False)


def move_of(step: Step, width: int, height: int) -> Move:
    whole = [Sprite([0, 0, width, height], None, [0, 0], 0)]
    if isinstance(step, Symmetry | Rearrangement):
        return _in_pieces(step, width, height)
    if isinstance(step, Rotate):
        return Move(
            1.4, _keys(spins=_turning(math.radians(step.degrees) * _TRAVEL)[:, None]), whole
        )
    if isinstance(step, Warp):
        return Move(2.0, _keys(blend=_eased(0.7, 1)), [], _field(step, width, height))
    if isinstance(step, HybridDistance):
        # Away, a pause, and back again as the eye saw it from there.
        away = _eased(0, 0.4) - _eased(0.7, 1)
        zoom = np.clip(_FARTHEST / step.blur, 0.05, 0.5) ** away
        return Move(3.0, _keys(zoom=zoom, blend=_eased(0.2, 0.45)), whole)
    if isinstance(step, HybridMotion):
        reach = step.length / 2 * min(1, height / width) * np.sin(np.pi * _TIMES)
        along = _turning(np.array(math.radians(step.degrees)))[:, 0]
        sway = np.outer(reach * np.sin(2 * np.pi * _SHAKES * _TIMES), along)
        return Move(1.6, _keys(sway=sway, blend=_eased(0.1, 0.6)), whole)
    return Move(1.0, _keys(blend=_TRAVEL), whole)  # only the colours change


def _eased(start: float, end: float) -> np.ndarray:
    """For each key: 0 until `start`, 1 from `end`, and smooth between."""
    return (1 - np.cos(np.pi * ((_TIMES - start) / (end - start)).clip(0, 1))) / 2


_TRAVEL = _eased(0, 0.92)
_SETTLE = _eased(0.92, 1)  # so that every move ends on the exact view


def _keys(
    blend: Any = _SETTLE, spread: Any = 1, zoom: Any = 1, sway: Any = 0, spins: Any = None
) -> list[Key]:
    """Each argument is one value for all keys, or one for each."""
    spins = np.eye(2)[None] if spins is None else spins
    shapes = [(), (), (), (), (2,), spins.shape[-3:]]
    tracks = [
        np.broadcast_to(track, (len(_TIMES), *shape)).round(5).tolist()
        for track, shape in zip((_TRAVEL, blend, spread, zoom, sway, spins), shapes, strict=True)
    ]
    return [Key(*values) for values in zip(*tracks, strict=True)]


def _turning(angles: np.ndarray) -> np.ndarray:
    """(...) clockwise angles as (..., 2, 2) matrices."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], -1).reshape(*angles.shape, 2, 2)


def _spin(final: np.ndarray) -> np.ndarray:
    """(keys, 2, 2): a turn the short way round or, for a mirror image, a flip about its axis."""
    angle = math.atan2(final[1, 0] + 0.0, final[0, 0])  # -0.0 would turn a half turn backward
    if np.linalg.det(final) > 0:
        return _turning(angle * _TRAVEL)
    axis, flips = _turning(np.array(angle / 2)), np.tile(np.eye(2), (len(_TIMES), 1, 1))
    flips[:, 0, 1], flips[:, 1, 1] = _TILT * np.sin(np.pi * _TRAVEL), np.cos(np.pi * _TRAVEL)
    return axis @ flips @ axis.T


def _in_pieces(step: Symmetry | Rearrangement, width: int, height: int) -> Move:
    finals: dict[tuple[float, ...], int] = {}
    sprites = [
        _sprite(piece, finals.setdefault(tuple(piece.matrix[:, :2].flat), len(finals)))
        for piece in step.pieces(width, height)
    ]
    spins = np.stack([_spin(np.reshape(final, (2, 2))) for final in finals], 1)
    spread = np.ones_like(_TRAVEL)
    if isinstance(step, SquareHinge):  # its squares stay joined at their corners
        spread = abs(spins[:, 0, 0]).sum(-1)
    elif isinstance(step, Tiles):
        spread += _SPREAD * np.sin(np.pi * _TRAVEL)
    zoom = _zoom_to_fit(sprites, spins, spread, np.array([width, height]) / 2)
    seconds = 1.3 if len(sprites) <= 2 else 2.4
    return Move(seconds, _keys(spread=spread, zoom=zoom, spins=spins), sprites)


def _sprite(piece: Piece, spin: int) -> Sprite:
    low, high = piece.outline.min(0), piece.outline.max(0)
    centre = (low + high) / 2
    is_box = ((piece.outline == low) | (piece.outline == high)).all() and len(piece.outline) == 4
    return Sprite(
        np.concatenate([low, high]).round(2).tolist(),
        None if is_box else piece.outline.round(2).tolist(),
        (piece.moved(centre) - centre).round(2).tolist(),
        spin,
    )


def _zoom_to_fit(
    sprites: list[Sprite], spins: np.ndarray, spread: np.ndarray, middle: np.ndarray
) -> np.ndarray:
    """For each key, the zoom that keeps every piece in the frame. It goes out once, and back."""
    boxes = np.array([sprite.box for sprite in sprites]).reshape(-1, 2, 2)
    centres, halves = boxes.mean(1) - middle, (boxes[:, 1] - boxes[:, 0]) / 2
    shifts = np.array([sprite.shift for sprite in sprites])
    places = spread[:, None, None] * (centres + _TRAVEL[:, None, None] * shifts)
    reaches = np.einsum("ksij,sj->ksi", abs(spins)[:, [each.spin for each in sprites]], halves)
    for at, sprite in enumerate(sprites):
        if sprite.outline:  # a disc reaches less far than its box does
            points = np.array(sprite.outline) - boxes[at].mean(0)
            reaches[:, at] = abs(spins[:, sprite.spin] @ points.T).max(-1)
    needed = ((abs(places) + reaches) / middle).max((1, 2)).clip(min=1)
    rising, falling = np.maximum.accumulate(needed), np.maximum.accumulate(needed[::-1])[::-1]
    return 1 / np.minimum(rising, falling).round(3)


def _field(step: Warp, width: int, height: int) -> list[list[list[float]]]:
    own = (np.indices((_FIELD_SIDE, _FIELD_SIDE))[::-1].transpose(1, 2, 0) + 0.5) / _FIELD_SIDE
    uv = step.uv(round(_FIELD_SIDE * height / width) or 1, _FIELD_SIDE)
    looks = uv[(own[:, 0, 1] * len(uv)).astype(int)]
    return np.where(np.isnan(looks), own, looks).round(4).tolist()  # the backdrop stays, and fades
