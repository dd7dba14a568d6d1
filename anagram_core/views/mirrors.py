"""Mirrors that stand on the printed picture, traced ray by ray in millimetres."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import AnagramError
from ..options import option
from .warps import NOWHERE, Warp

_CONE_RAYS = 1024


@dataclass(frozen=True)
class Mirror(Warp):
    picture_mm: float = option(180.0, "How wide the picture is printed.", 20, 2000)
    diameter_mm: float = option(60.0, "The mirror's width at its foot.", 5, 1000)
    height_mm: float = option(52.0, "The mirror's height.", 5, 2000)
    eye_height_mm: float = option(300.0, "The eye's height above the paper.", 20, 5000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eye_height_mm <= self.height_mm:
            raise AnagramError(
                f"The eye must be above the mirror. Make eye_height_mm more than {self.height_mm}."
            )
        if 2 * abs(self.foot_mm) + self.diameter_mm >= self.picture_mm:
            raise AnagramError(
                "The mirror must stand inside the picture. Make picture_mm more than "
                f"{2 * abs(self.foot_mm) + self.diameter_mm:g}, or use a narrower mirror."
            )

    @property
    def foot_mm(self) -> complex:
        """Where the mirror's axis meets the paper, from the picture's centre."""
        return 0j


@dataclass(frozen=True)
class ConeMirror(Mirror):
    """A mirror cone in the middle of the picture, seen from straight above its tip."""

    kind = "cone_mirror"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.height_mm <= self.diameter_mm / 2:
            raise AnagramError(
                "This cone is so flat that it reflects the room, not the paper. "
                f"Use one about as tall as it is wide: height_mm={self.diameter_mm:g}."
            )
        if (np.diff(self._radii()[1]) >= 0).any():
            raise AnagramError(
                "From so near, this cone shows parts of the paper twice. Raise eye_height_mm."
            )

    def _radii(self) -> tuple[np.ndarray, np.ndarray]:
        """For rays from tip to foot: how far out each is in the view, and where it lands."""
        radius = self.diameter_mm / 2
        out = np.linspace(0, radius, _CONE_RAYS)
        up = self.height_mm * (1 - out / radius)
        sight = out / (self.eye_height_mm - up)  # the tangent of the angle from straight down
        reflected = 2 * math.atan2(radius, self.height_mm) - np.arctan(sight)
        return sight / sight[-1] / 2, (out + up * np.tan(reflected)) / self.picture_mm

    def look(self, points: np.ndarray, aspect: float) -> np.ndarray:
        seen, landed = self._radii()
        return _with_radii(points, seen * min(aspect, 1), landed)

    def find(self, points: np.ndarray, aspect: float) -> np.ndarray:
        seen, landed = self._radii()
        return _with_radii(points, landed[::-1], seen[::-1] * min(aspect, 1))


def _with_radii(points: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.interp(abs(points), old, new, math.nan, math.nan) * np.exp(1j * np.angle(points))


@dataclass(frozen=True)
class CylinderMirror(Mirror):
    """A mirror tube upright on the picture, seen from beyond the picture's lower edge."""

    kind = "cylinder_mirror"
    diameter_mm: float = option(50.0, "The mirror's width at its foot.", 5, 1000)
    height_mm: float = option(100.0, "The mirror's height.", 5, 2000)
    eye_distance_mm: float = option(300.0, "The eye's distance from the tube's axis.", 20, 5000)
    offset_mm: float = option(30.0, "How far behind the picture's centre it stands.", -1000, 1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eye_distance_mm <= self.diameter_mm:
            raise AnagramError(
                f"The eye is too near the tube. Make eye_distance_mm more than {self.diameter_mm}."
            )

    @property
    def foot_mm(self) -> complex:
        return -1j * self.offset_mm

    def look(self, points: np.ndarray, aspect: float) -> np.ndarray:
        radius, eye = self.diameter_mm / 2, 1j * self.eye_distance_mm
        way, fall = self._sight(points, aspect)
        with np.errstate(invalid="ignore", divide="ignore"):  # where a ray misses, or rises
            ahead = -(eye.conjugate() * way).real
            to_mirror = ahead - np.sqrt(ahead**2 - abs(eye) ** 2 + radius**2)
            hit, up = eye + to_mirror * way, self.eye_height_mm - to_mirror * fall
            reflected = -way.conj() * (hit / radius) ** 2
            landed = self.foot_mm + hit + reflected * up / fall
            return np.where((up >= 0) & (up <= self.height_mm), landed / self.picture_mm, NOWHERE)

    def _sight(self, points: np.ndarray, aspect: float) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's direction over the paper, and its fall for each millimetre that way.

        The view is what a camera sees that frames the tube's width, from its foot upwards.
        """
        radius = self.diameter_mm / 2
        to_foot = math.atan2(self.eye_height_mm, self.eye_distance_mm - radius)
        frame = self.diameter_mm / math.hypot(self.eye_height_mm, self.eye_distance_mm - radius)
        pitch = to_foot - math.atan(frame * aspect / 2)
        ahead_and_down = (1 + 1j * frame * points.imag) * np.exp(1j * pitch)
        level = frame * points.real - 1j * ahead_and_down.real
        return level / abs(level), ahead_and_down.imag / abs(level)
