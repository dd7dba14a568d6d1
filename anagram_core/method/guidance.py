"""What each view makes of its latent at one noise level."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from .denoiser import Denoiser, Prediction
from .text import Prompts, Text


class Estimate(NamedTuple):
    """The views' guided predictions, each in its own frame."""

    noise: Tensor  # (views, batch, channels, height, width)
    maps: Tensor  # (views, batch, 1, grid height, grid width)


@dataclass(frozen=True)
class Guidance:
    denoiser: Denoiser
    prompts: Prompts
    sigma: float
    cfg: float

    def estimate(self, seen: Tensor, null: Text | None = None) -> Estimate:
        """Run every view's prompt and null in one pass."""
        texts = [self.prompts.text]
        if self.cfg != 1:
            texts.append(null or self.prompts.null)
        return self.combine(seen, *self.predict(seen, *texts))

    def predict(self, seen: Tensor, *texts: Text) -> list[Prediction]:
        return self.denoiser.predict(seen, self.sigma, *texts)

    def combine(
        self, seen: Tensor, prompted: Prediction, null: Prediction | None = None
    ) -> Estimate:
        assert prompted.maps is not None
        null_noise = None if null is None else null.noise
        noise = self.denoiser.guide(seen, self.sigma, prompted.noise, null_noise, self.cfg)
        return Estimate(noise, prompted.maps)
