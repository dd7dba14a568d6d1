"""S2CO's two losses. Each gives one value for each picture of the batch."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..views import View
from .fusion import coverage, from_views


def structure_loss(denoised: Tensor, views: Sequence[View], percentile: float, form: str) -> Tensor:
    """(4): view-cycle low-frequency consistency (VLC), or how far the views' layouts are apart.

    For two views, twice the squared distances from their mean is the squared distance between
    them. A negative or a hybrid is meant to differ from the picture, so it takes no part.
    """
    layouts = from_views(views, denoised)
    counted = torch.stack([view.only_moves * coverage(view.carry_back, denoised) for view in views])
    counted = counted[:, None, None]
    mean = (counted * layouts).sum(0) / counted.sum(0).clamp(min=1e-6)
    return 2 * low_pass(counted * (layouts - mean), percentile, form).square().sum((0, 2))


def semantic_loss(maps: Tensor) -> Tensor:
    """(5): falls as each view attends more to its keywords."""
    return 1 - maps.flatten(2).mean(2).sum(0)


def low_pass(latents: Tensor, percentile: float, form: str) -> Tensor:
    """The lowest orthonormal DCT-II coefficients of (..., channels, height, width), flattened."""
    down, across = (dct_basis(size, percentile, latents.device) for size in latents.shape[-2:])
    if form == "2d":
        return (down @ latents @ across.T).flatten(-3)
    return torch.cat([(down @ latents).flatten(-3), (latents @ across.T).flatten(-3)], dim=-1)


def dct_basis(size: int, percentile: float, device: torch.device) -> Tensor:
    """The lowest frequencies along one axis, (frequencies, size). The mean is always kept."""
    frequencies = torch.arange(max(1, int(size * percentile / 100)), device=device)[:, None]
    centres = torch.arange(size, device=device) + 0.5
    return F.normalize(torch.cos(torch.pi * frequencies * centres / size), dim=1)
