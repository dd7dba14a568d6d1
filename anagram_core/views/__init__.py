"""Views: the ways in which one picture is looked at."""

from .hybrids import Hybrid
from .parsing import KINDS
from .pieces import Piece, Rearrangement
from .step import PIXELS_PER_CELL, Negate, Step
from .symmetries import Symmetry
from .view import MAX_VIEWS, VIEWS, View, check_count, check_fit, check_views
from .warps import Warp

__all__ = [
    "KINDS",
    "MAX_VIEWS",
    "PIXELS_PER_CELL",
    "VIEWS",
    "Hybrid",
    "Negate",
    "Piece",
    "Rearrangement",
    "Step",
    "Symmetry",
    "View",
    "Warp",
    "check_count",
    "check_fit",
    "check_views",
]
