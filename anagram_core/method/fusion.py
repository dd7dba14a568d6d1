"""Attention-guided fusion: each place goes to the view whose subject is there."""

from torch import Tensor

_FLOOR = 1e-12  # where no view attends at all, they share equally


def fusion_weights(maps: Tensor) -> Tensor:
    """From (views, batch, 1, ...) maps in one frame, weights that sum to 1 over the views."""
    means = maps.mean((-2, -1), keepdim=True)
    # A prompt with more keywords draws more attention everywhere, so the means are levelled.
    levelled = (maps - means + means[-1]).clamp(min=_FLOOR)
    return levelled / levelled.sum(0)
