"""The last touch to a decoded picture."""

from torch import Tensor


def stretched(pictures: Tensor, contrast: float) -> Tensor:
    """Each channel, about its own mean."""
    means = pictures.mean((-2, -1), keepdim=True)
    return means + contrast * (pictures - means)


def finished(pictures: Tensor, contrast: float, brightness: float) -> Tensor:
    """Win back the contrast that averaging loses."""
    return (stretched(pictures, contrast) + brightness).clamp(0, 1)
