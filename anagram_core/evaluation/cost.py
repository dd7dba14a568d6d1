"""Counting a method's work in row-forwards: one latent through the UNet once."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ..method.denoiser import Denoiser, Prediction
from ..method.text import Text
from ..runtime.patching import swapped

_BACKWARD = 1.03  # on SDXL, the way back to the inputs costs this many forwards


@contextmanager
def counting_rows(denoiser: Denoiser) -> Iterator[list[float]]:
    """Yield a list that gains each pass's cost."""
    costs: list[float] = []
    predict = denoiser.predict

    def counted(latents: Tensor, sigma: float, *texts: Text) -> list[Prediction]:
        rows = latents.shape[0] * latents.shape[1] * len(texts)
        costs.append(rows * (1 + _BACKWARD * torch.is_grad_enabled()))
        return predict(latents, sigma, *texts)

    with swapped([(vars(denoiser), "predict", counted)]):
        yield costs
