"""Attention-guided fusion: each place goes to the view whose subject is there."""

from torch import Tensor

from .attention import resize

_FLOOR = 1e-12  # where no view attends at all, they share equally


def fusion_weights(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Turn (views, batch, 1, grid...) maps into weights in [0, 1] that sum to 1 over the views."""
    maps = resize(maps, size)
    means = maps.mean((-2, -1), keepdim=True)
    # A prompt with more keywords draws more attention everywhere, so the means are levelled.
    levelled = (maps - means + means[-1]).clamp(min=_FLOOR)
    return levelled / levelled.sum(0)


def fuse(predictions: Tensor, maps: Tensor, fusion: str) -> Tensor:
    """Make one prediction of the views', which are all in the picture's own frame."""
    if fusion == "mean":
        return predictions.mean(0)
    return (fusion_weights(maps, predictions.shape[-2:]) * predictions).sum(0)
