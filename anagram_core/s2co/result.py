"""What sampling gives for a batch, and the finished pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ..settings import Settings
from .blending import FEATHER, pasted, with_contrast
from .conditioning import selected
from .denoiser import VAE
from .fusion import Fusion, from_views

DIVERGED = (
    "The optimization diverged, so the picture may be spoiled. Lower null_rate and latent_rate, "
    "on the Anagram Optimizer or with --null-rate and --latent-rate: the published rates suit "
    "SDXL-Turbo."
)


@dataclass(frozen=True)
class Result:
    fusion: Fusion
    settings: Settings
    latents: Tensor  # (steps, views, batch, channels, height, width), after each step
    maps: Tensor | None  # likewise, with one channel; none if the model's attention was not read
    diverged: Tensor  # (batch,)
    losses: dict[int, Tensor] = field(default_factory=dict)  # by step: (iterations, 2, batch)
    kept: Tensor | None = None  # (batch, 4, height, width): a starting picture and its mask
    feather: int = FEATHER

    def pictures(self, vae: VAE, finish: bool = True) -> Tensor:
        """(batch, 3, height, width) in [0, 1]. Finishing wins back the contrast lost in fusion."""
        pictures = self.fusion.decode(self.latents[-1], self.last_maps, vae)
        if finish:
            pictures = with_contrast(pictures, self.settings.contrast) + self.settings.brightness
        pictures = pictures.clamp(0, 1)
        if self.kept is None:
            return pictures
        start, mask = self.kept.to(pictures).split(3, dim=1)
        return pasted(pictures, start, mask, self.feather)  # what is kept is spared even the VAE

    def latent(self, vae: VAE | None) -> Tensor:
        return self.fusion.to_latent(self.latents[-1], self.last_maps, vae)

    @property
    def last_maps(self) -> Tensor | None:
        return None if self.maps is None else self.maps[-1]

    @property
    def attention(self) -> Tensor | None:
        """The last maps, in the picture's frame."""
        return None if self.maps is None else from_views(self.fusion.views, self.maps[-1])

    @property
    def structure_left(self) -> Tensor:
        """The fraction of the structure loss that optimizing left, as a mean over the steps."""
        left = [losses[-1, 0] / losses[0, 0].clamp(min=1e-12) for losses in self.losses.values()]
        return torch.stack(left).mean(0) if left else torch.ones_like(self.diverged).float()

    def select(self, pictures: Sequence[int]) -> "Result":
        return _combined([self], lambda parts, axis: selected(parts[0], pictures, axis))

    @staticmethod
    def join(results: Sequence["Result"]) -> "Result":
        """One job's batches as one, on the CPU."""
        return _combined(results, lambda parts, axis: torch.cat([p.cpu() for p in parts], axis))


def _combined(results: Sequence[Result], combine: Callable[[list[Tensor], int], Tensor]) -> Result:
    first = results[0]
    batch_axes = {"latents": 2, "maps": 2, "diverged": 0, "kept": 0}
    tensors: dict[str, Any] = {
        name: combine([getattr(result, name) for result in results], axis)
        for name, axis in batch_axes.items()
        if getattr(first, name) is not None
    }
    losses = {step: combine([each.losses[step] for each in results], 2) for step in first.losses}
    return replace(first, losses=losses, **tensors)
