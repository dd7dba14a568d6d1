"""Views: the ways in which one picture is looked at. Importing this does not import torch."""

from .checks import MAX_VIEWS, check_count, check_fit, check_views
from .hybrids import Hybrid
from .kinds import KINDS
from .pieces import Piece, Rearrangement
from .step import Negate, Step
from .symmetries import Symmetry
from .view import VIEWS, View
from .warps import Warp

__all__ = [
    "KINDS",
    "MAX_VIEWS",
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
