"""What can be set for a print."""

from dataclasses import dataclass

from ..options import Checked, option

PAPERS = {"A4": (210.0, 297.0), "Letter": (215.9, 279.4)}  # in millimetres


@dataclass(frozen=True)
class PrintSettings(Checked):
    paper: str = option("A4", "The paper in the printer.", choices=tuple(PAPERS))
    width_mm: float = option(
        0.0,
        "How wide the picture is printed, on several sheets if need be. "
        "0 is the width that its mirror needs, or else up to 180 mm on one sheet.",
        0,
        2000,
    )
    lines: bool = option(
        True, "Draw the cuts and the mirror's footprint. A cutting machine does not need them."
    )
