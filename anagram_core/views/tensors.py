"""Rearrangements and blurs done to tensors, by tables that are kept for each size and device."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .hybrids import Blur
from .pieces import Rearrangement
from .tables import kept

_FFT_MULTIPLE = 64  # a side with a large prime factor is slow


def in_floats(work: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """Do `work` in float32, where white is 1, and give back the type that came."""
    if values.dtype == torch.uint8:
        return (work(values / 255) * 255).round().clamp(0, 255).to(torch.uint8)
    return work(values.float()).to(values.dtype)


def rearranged(grid: Tensor, step: Rearrangement) -> Tensor:
    height, width = grid.shape[-2:]
    finer = step.divisions // math.gcd(step.divisions, height, width)
    if finer == 1:
        sources = _sources(width, height, step, grid.device)
        return grid.flatten(-2).gather(-1, sources.expand(*grid.shape[:-2], -1)).view(grid.shape)

    def through_a_finer_grid(values: Tensor) -> Tensor:
        fine = values.repeat_interleave(finer, -1).repeat_interleave(finer, -2)
        moved = rearranged(fine, step).view(*grid.shape[:-2], height, finer, width, finer)
        return moved.mean((-3, -1))

    return in_floats(through_a_finer_grid, grid)


@kept
def _sources(width: int, height: int, step: Rearrangement, device: torch.device) -> Tensor:
    if step.needs_square:
        step.check_fit(width, height)
    return torch.from_numpy(step.sources(width, height)).to(device)


def blurred(pictures: Tensor, step: Blur) -> Tensor:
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
