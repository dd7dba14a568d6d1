"""From the latent to one picture, of which every view is an exact pixel transform."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .errors import AnagramError
from .views import View

Decoder = Callable[[Tensor], Tensor]
"""Latents to (batch, 3, height, width) pictures in [0, 1]."""


def decode(decoder: Decoder, latent: Tensor, views: Sequence[View]) -> Tensor:
    """Decode in every view and average, since a VAE does not commute with turning."""
    pictures = torch.stack([view.inverse(decoder(view(latent)).float()) for view in views]).mean(0)
    if not pictures.isfinite().all():
        raise AnagramError(
            "The VAE overflowed, so the picture would be black. Run the VAE in fp32, or lower the "
            "optimizer's rates."
        )
    return pictures


def finished(pictures: Tensor, contrast: float, brightness: float) -> Tensor:
    """Stretch each channel about its mean, to win back the contrast that averaging loses."""
    means = pictures.mean((-2, -1), keepdim=True)
    return (means + contrast * (pictures - means) + brightness).clamp(0, 1)
