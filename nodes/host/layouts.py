"""How the views' latents lie in the one tensor that a stock sampler steps."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from comfy.samplers import KSAMPLER
from torch import Tensor

from ...anagram_core.s2co.denoiser import VAE
from ...anagram_core.s2co.fusion import Fusion, from_views, to_views
from ...anagram_core.s2co.noise import Noise, noise_for, seeded_noise
from .vae import still


@dataclass(frozen=True)
class OneLatent:
    """The sampler steps the picture's own latent, and each view's is a rearrangement of it."""

    fusion: Fusion

    def split(self, rows: Tensor) -> Tensor:
        return to_views(self.fusion.views, rows)

    def join(self, latents: Tensor) -> Tensor:
        return from_views(self.fusion.views, latents).mean(0)

    def shown(self, rows: Tensor) -> Tensor:
        return rows

    def sample(self, sampler: Any, *arguments: Any) -> Tensor:
        return sampler.sample(*arguments)


@dataclass(frozen=True)
class RowForEachView:
    """Views that meet in pixels have latents of their own, which the sampler takes for a batch."""

    fusion: Fusion
    vae: VAE | None
    resumed: Tensor | None  # an earlier run's, which may be too noisy to go through the VAE

    def split(self, rows: Tensor) -> Tensor:
        return rows.unflatten(0, (len(self.fusion.views), -1))

    def join(self, latents: Tensor) -> Tensor:
        return latents.flatten(0, 1)

    def shown(self, rows: Tensor) -> Tensor:
        """A row for each picture, as previews need."""
        return self.fusion.views[0].carry_back(self.split(rows)[0])

    def sample(
        self,
        sampler: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Any,
        noise: Tensor,
        latent: Tensor,
        mask: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        views, seed = self.fusion.views, extra_args["seed"] or 0
        seeds = range(seed + 1, seed + 1 + len(latent))
        fresh = seeded_noise(seeds, still(latent).shape[1:], latent.device)
        given = [still(noise)[None]]

        def first(count: int) -> Tensor:
            return given.pop() if given else fresh(count) * noise.any()  # Disable Noise gives 0

        def rows(latents: Tensor) -> Tensor:
            return latents.reshape(-1, *latent.shape[1:])

        def drawn(source: Noise) -> Tensor:
            return rows(noise_for(views, source, 1))

        if self.resumed is not None:
            starts = guider.inner_model.process_latent_in(rows(self.resumed).to(latent))
        elif latent.any():
            starts = rows(self.fusion.from_latent(still(latent), self.vae))
        else:
            starts = torch.cat([latent] * len(views))
        return _with_noise(sampler, lambda *_: drawn(fresh)).sample(
            guider,
            sigmas,
            extra_args,
            callback,
            drawn(first),
            starts,
            None if mask is None else rows(to_views(views, mask)),
            *rest,
        )


def _with_noise(sampler: Any, draw: Any) -> Any:
    """Left to itself, a sampler that adds noise would add another to each view."""
    if not isinstance(sampler, KSAMPLER):
        return sampler
    function = sampler.sampler_function
    ours = (
        {"noise_sampler": draw} if "noise_sampler" in inspect.signature(function).parameters else {}
    )
    return KSAMPLER(function, sampler.extra_options | ours, sampler.inpaint_options)
