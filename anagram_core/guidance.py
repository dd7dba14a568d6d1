"""What each view makes of one latent at one noise level."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .denoiser import Denoiser, Prediction
from .text import Prompts, Text


class Estimate(NamedTuple):
    """The views' guided predictions, turned back into the picture's own frame."""

    noise: Tensor  # (views, batch, channels, height, width)
    maps: Tensor  # (views, batch, 1, grid height, grid width)


@dataclass(frozen=True)
class Guidance:
    denoiser: Denoiser
    prompts: Prompts
    sigma: float
    cfg: float
    # How each view's own latent differs from the shared one: (views, batch, ...), if at all.
    offsets: Tensor | None = None

    def estimate(self, latent: Tensor, null: Text | None = None) -> Estimate:
        """Run every view's prompt and null in one pass."""
        texts = [self.prompts.text]
        if self.cfg != 1:
            texts.append(null or self.prompts.null)
        return self.combine(latent, *self.predict(latent, *texts))

    def predict(self, latent: Tensor, *texts: Text) -> list[Prediction]:
        return self.denoiser.predict(self._seen(latent), self.sigma, *texts)

    def combine(
        self, latent: Tensor, prompted: Prediction, null: Prediction | None = None
    ) -> Estimate:
        assert prompted.maps is not None
        null_noise = None if null is None else null.noise
        noise = self.denoiser.guide(
            self._seen(latent), self.sigma, prompted.noise, null_noise, self.cfg
        )
        noise = self._turned_back(noise)
        if self.offsets is not None:  # so that latent - sigma * noise is still the clean latent
            noise = noise - self.offsets / self.sigma
        return Estimate(noise, self._turned_back(prompted.maps))

    def _seen(self, latent: Tensor) -> Tensor:
        views = self.prompts.views
        own = [latent] * len(views) if self.offsets is None else list(latent + self.offsets)
        return torch.stack([view(z) for view, z in zip(views, own, strict=True)])

    def _turned_back(self, grids: Tensor) -> Tensor:
        pairs = zip(self.prompts.views, grids, strict=True)
        return torch.stack([view.inverse(grid) for view, grid in pairs])
