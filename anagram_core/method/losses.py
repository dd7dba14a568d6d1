"""S2CO's two losses, one value for each picture of the batch."""

import torch
from torch import Tensor

from .dct import low_spectrum
from .routes import Route


def structure_loss(cleans: Tensor, route: Route, percentile: float, form: str) -> Tensor:
    """View-cycle low-frequency consistency: how far the views' coarse layouts are apart.

    For two views, twice the squared distances from their mean is the squared distance between
    them. A negative or a hybrid is meant to differ from the picture, so it takes no part.
    """
    layouts, size = route.gather(route.held(cleans)), cleans.shape[-2:]
    covers = [
        view.only_moves * view.covers(size[0], size[1], cleans.device) for view in route.views
    ]
    counted = torch.stack(covers)[:, None, None]
    mean = (counted * layouts).sum(0) / counted.sum(0).clamp(min=1e-6)
    return 2 * low_spectrum(counted * (layouts - mean), percentile, form).square().sum((0, 2))


def semantic_loss(maps: Tensor) -> Tensor:
    """Falls as each view attends more to its keywords."""
    return 1 - maps.flatten(2).mean(2).sum(0)
