"""The low pass: a latent's coarse layout, as its lowest orthonormal DCT-II coefficients."""

import torch
import torch.nn.functional as F
from torch import Tensor


def low_basis(size: int, percentile: float, device: torch.device) -> Tensor:
    """The lowest frequencies along one axis, (frequencies, size). The mean is always kept."""
    frequencies = torch.arange(max(1, int(size * percentile / 100)), device=device)[:, None]
    centres = torch.arange(size, device=device) + 0.5
    return F.normalize(torch.cos(torch.pi * frequencies * centres / size), dim=1)


def low_spectrum(latents: Tensor, percentile: float, form: str) -> Tensor:
    """Reduce (..., channels, height, width) to (..., coefficients)."""
    down, across = (low_basis(size, percentile, latents.device) for size in latents.shape[-2:])
    if form == "2d":
        return (down @ latents @ across.T).flatten(-3)
    return torch.cat([(down @ latents).flatten(-3), (latents @ across.T).flatten(-3)], dim=-1)
