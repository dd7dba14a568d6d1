"""How to see each view of a print, in the words of someone who holds it."""

from ..views import VIEWS, Rearrangement, Step, Symmetry, View
from ..views.warps import Rotate

_TITLES = {
    "rotate_90": "turned right",
    "rotate_180": "upside down",
    "rotate_270": "turned left",
    "cone_mirror": "in the cone",
    "cylinder_mirror": "in the tube",
    "hybrid_distance": "from far away",
    "hybrid_motion": "shaken",
    "hybrid_color": "in dim light",
    "negate": "as a negative",
}
_WALL_MIRROR = VIEWS["flip_horizontal"]
_TURNS = {
    "identity": "Hold the print",
    "rotate_90": "Turn the print a quarter to the right, and hold it",
    "rotate_180": "Turn the print upside down, and hold it",
    "rotate_270": "Turn the print a quarter to the left, and hold it",
}


def title_of(view: View) -> str:
    return ", ".join(dict.fromkeys(map(_title_of, view.steps))).capitalize() or "As printed"


def _title_of(step: Step) -> str:
    if _flips(step):
        return "in a mirror"
    if isinstance(step, Rotate):
        return f"turned {abs(step.degrees):g}° {'left' if step.degrees < 0 else 'right'}"
    return "rearranged" if isinstance(step, Rearrangement) else _TITLES.get(step.label, "bent")


def _flips(step: Step) -> bool:
    return isinstance(step, Symmetry) and step.transposes ^ step.flips_rows ^ step.flips_columns


def aids_for(view: View) -> list[str]:
    """What it takes to see a view that no turning or cutting of paper gives."""
    aids = []
    if sum(map(_flips, view.steps)) % 2:
        turn = View.of(*(step for step in view.steps if step.only_moves), *_WALL_MIRROR.steps)
        aids.append(f"needs a flat mirror. {_TURNS.get(turn.label, 'Hold the result')} up to one.")
    if sum(step.label == "negate" for step in view.steps) % 2:
        aids.append("needs its colours inverted. Look through a phone that is set to do that.")
    return aids
