"""S2CO's two losses, one value for each picture of the batch."""

from torch import Tensor

from .dct import low_spectrum


def structure_loss(noise: Tensor, sigma: float, percentile: float, form: str) -> Tensor:
    """View-cycle low-frequency consistency: how far the views' coarse layouts are apart.

    A view's clean prediction is z - sigma * noise, and z is common to all. For two views, twice
    the squared distances from their mean is the squared distance between them.
    """
    gaps = sigma * (noise - noise.mean(0))
    return 2 * low_spectrum(gaps, percentile, form).square().sum((0, 2))


def semantic_loss(maps: Tensor) -> Tensor:
    """Falls as each view attends more to its keywords."""
    return 1 - maps.flatten(2).mean(2).sum(0)
