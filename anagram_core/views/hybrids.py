"""Steps that move nothing, and let the eye see only a part of the picture."""

from __future__ import annotations

__lazy_modules__ = ["torch", "torch.nn"]

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..options import option
from .step import Step, in_floats
from .tables import kept

_FFT_MULTIPLE = 64  # a side with a large prime factor is slow
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Hybrid(Step):
    only_moves = False


@dataclass(frozen=True)
class HybridColor(Hybrid):
    """The picture in grey, as dim light or a black-and-white copy shows it."""

    kind = "hybrid_color"

    @property
    def coarseness(self) -> float:
        return 0.001  # grey keeps every detail, so it is finer than any blur

    def filter(self, pictures: Tensor) -> Tensor:
        def grey(colours: Tensor) -> Tensor:
            luma = (colours * colours.new_tensor(_LUMA)[:, None, None]).sum(-3, keepdim=True)
            return luma.expand_as(colours).contiguous()

        return in_floats(grey, pictures)


@dataclass(frozen=True)
class Blur(Hybrid, ABC):
    @abstractmethod
    def kernel(self, side: int) -> np.ndarray:
        """Square and of odd size, for a picture whose shorter side is `side`. Any scale will do."""

    def filter(self, pictures: Tensor) -> Tensor:
        return _blurred(pictures, self)


def _offsets(reach: float) -> tuple[np.ndarray, np.ndarray]:
    across = np.arange(-math.ceil(reach), math.ceil(reach) + 1)
    return across, across[:, None]


@dataclass(frozen=True)
class HybridDistance(Blur):
    """The picture from far away, where its fine detail is lost."""

    kind = "hybrid_distance"
    blur: float = option(
        0.02, "Blur, as a fraction of the shorter side. More is further away.", 0.002, 0.15
    )

    @property
    def coarseness(self) -> float:
        return self.blur

    def kernel(self, side: int) -> np.ndarray:
        sigma = self.blur * side
        x, y = _offsets(3 * sigma)
        return np.exp(-(x**2 + y**2) / (2 * sigma**2))


@dataclass(frozen=True)
class HybridMotion(Blur):
    """The picture shaken along a line."""

    kind = "hybrid_motion"
    length: float = option(0.1, "Blur length, as a fraction of the shorter side.", 0.01, 0.75)
    degrees: float = option(45.0, "Its direction, clockwise from horizontal.", -180, 180)

    @property
    def coarseness(self) -> float:
        return self.length / math.sqrt(12)  # a line's sigma

    def kernel(self, side: int) -> np.ndarray:
        reach = self.length * side / 2 + 0.5
        x, y = _offsets(reach)
        along_and_off = (x + 1j * y) * np.exp(-1j * math.radians(self.degrees))
        along, off = abs(along_and_off.real), abs(along_and_off.imag)
        return (reach - along).clip(0, 1) * (1 - off).clip(0, 1)


def _blurred(pictures: Tensor, step: Blur) -> Tensor:
    height, width = pictures.shape[-2:]
    spectrum, reach, (rows, columns) = _spectrum(width, height, step, pictures.device)

    def convolved(values: Tensor) -> Tensor:
        margins = reach, columns - width - reach, reach, rows - height - reach
        padded = functional.pad(values.reshape(-1, height, width), margins, "replicate")
        result = torch.fft.irfft2(torch.fft.rfft2(padded) * spectrum, (rows, columns))
        start = 2 * reach  # the margin, and the kernel's centre
        return result[:, start : start + height, start : start + width].reshape(values.shape)

    return in_floats(convolved, pictures)


@kept
def _spectrum(
    width: int, height: int, step: Blur, device: torch.device
) -> tuple[Tensor, int, list[int]]:
    kernel = torch.from_numpy(step.kernel(min(width, height))).float()
    reach = len(kernel) // 2
    size = [-(-(side + 2 * reach) // _FFT_MULTIPLE) * _FFT_MULTIPLE for side in (height, width)]
    return torch.fft.rfft2(kernel / kernel.sum(), size).to(device), reach, size
