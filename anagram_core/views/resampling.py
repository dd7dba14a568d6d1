"""Warps done to tensors. Each pixel averages as many samples as its footprint needs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .tables import kept
from .tensors import in_floats
from .warps import Warp

_TAPS = np.array([1, 2, 4, 8, 16])  # along each side of a pixel
_TAP_SPACING = 1.25  # the widest gap between taps, in pixels of the source
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class _Plan:
    readable: Tensor  # (height, width): 0 on the source's own backdrop, which must not bleed in
    taps: list[Tensor]  # (1, pixels, taps, 2) for each group of pixels with like footprints
    order: Tensor  # each pixel's place among the groups' results
    gain: Tensor  # (height * width,): makes up for unreadable taps; 0 on the backdrop


def warped(grid: Tensor, warp: Warp, back: bool, backdrop: float) -> Tensor:
    height, width = grid.shape[-2:]
    plan = _plan(width, height, warp, back, grid.device)

    def resampled(values: Tensor) -> Tensor:
        means = _means(values * plan.readable, plan.taps, plan.order)
        return torch.where(plan.gain > 0, means * plan.gain, backdrop).view(grid.shape)

    return in_floats(resampled, grid)


def _means(values: Tensor, taps: list[Tensor], order: Tensor) -> Tensor:
    planes = values.reshape(1, -1, *values.shape[-2:])
    groups = [functional.grid_sample(planes, at, align_corners=False)[0].mean(-1) for at in taps]
    backdrop = planes.new_zeros(planes.shape[1], 1)
    return torch.cat([backdrop, *groups], 1).gather(1, order.expand(planes.shape[1], -1))


@kept
def _plan(width: int, height: int, warp: Warp, back: bool, device: torch.device) -> _Plan:
    taps, order = _footprints(warp.uv(height, width, back))
    readable = warp.uv(height, width)[..., 0] >= 0 if back else np.ones((height, width))
    mask = torch.from_numpy(readable).float()
    weights = _means(mask, taps, order)[0]
    gain = torch.where(weights > _LEAST_WEIGHT, 1 / weights, 0)
    return _Plan(mask.to(device), [at.to(device) for at in taps], order.to(device), gain.to(device))


def _footprints(uv: np.ndarray) -> tuple[list[Tensor], Tensor]:
    height, width = uv.shape[:2]
    pixels = uv[..., 0] * width + 1j * (uv[..., 1] * height)
    across, down = (_slope(pixels, axis).ravel() for axis in (1, 0))
    pixels = pixels.ravel()
    wide, tall = (np.searchsorted(_TAPS[:-1], abs(side) / _TAP_SPACING) for side in (across, down))
    groups = np.where(np.isnan(pixels), -1, wide * len(_TAPS) + tall)
    taps, order, placed = [], np.zeros(pixels.size, np.int64), 1
    for group in np.flatnonzero(np.bincount(groups[groups >= 0])):
        at = np.flatnonzero(groups == group)
        counts = _TAPS[list(divmod(group, len(_TAPS)))]
        x, y = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5) / int(n) - 0.5 for n in counts))
        points = pixels[at, None] + across[at, None] * x.ravel() + down[at, None] * y.ravel()
        scale = torch.tensor([2 / width, 2 / height])
        taps.append(torch.view_as_real(torch.from_numpy(points)).float()[None] * scale - 1)
        order[at] = np.arange(placed, placed + at.size)
        placed += at.size
    return taps, torch.from_numpy(order)


def _slope(points: np.ndarray, axis: int) -> np.ndarray:
    """The step to the nearer neighbour, so that an edge or a tear does not count as shrinking."""
    before, after = (way * (points - np.roll(points, way, axis)) for way in (1, -1))
    return np.nan_to_num(np.where(np.isnan(after) | (abs(before) < abs(after)), before, after))
