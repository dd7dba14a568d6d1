"""The sampling loop: one latent, denoised under every view's prompt at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from .denoiser import Denoiser
from .errors import AnagramError
from .fusion import fuse
from .guidance import Guidance
from .noise import Noise
from .optimizer import optimize
from .settings import Settings
from .text import Prompts

DIVERGED = (
    "The optimization diverged, so the picture may be spoiled; steps that overflowed were undone. "
    "Lower null_rate and latent_rate: the published rates suit SDXL-Turbo."
)

Progress = Callable[[int, int, Tensor | None], None]
"""Told the passes done, the passes in all, and after each step the clean latents so far."""


@dataclass(frozen=True)
class Samples:
    latents: Tensor  # (steps, batch, channels, height, width), after each step
    maps: Tensor  # (steps, views, batch, 1, grid height, grid width), in the picture's frame
    losses: dict[int, Tensor]  # by optimized step: (iterations, structure and semantic, batch)
    diverged: Tensor  # (batch,)

    @property
    def warnings(self) -> list[str]:
        return [DIVERGED] if self.diverged.any() else []


@torch.no_grad()
def sample(
    denoiser: Denoiser,
    prompts: Prompts,
    sigmas: Sequence[float],
    noise: Noise,
    settings: Settings,
    progress: Progress | None = None,
) -> Samples:
    optimizer = settings.optimizer
    total = sum(optimizer.iterations_at(step) + 1 for step in range(len(sigmas) - 1))
    done = 0

    def tick(clean: Tensor | None = None) -> None:
        nonlocal done
        done += 1
        if progress:
            progress(done, total, clean)

    latent = noise(1) * ((sigmas[0] ** 2 + 1) ** 0.5 if settings.scaled_start else 1)
    latents, maps, losses = [], [], {}
    diverged = torch.zeros(len(latent), dtype=torch.bool, device=latent.device)
    for step, (sigma, next_sigma) in enumerate(pairwise(sigmas)):
        guidance = Guidance(denoiser, prompts, sigma, settings.cfg)
        if optimizer.iterations_at(step):
            latent, estimate, losses[step], failed = optimize(guidance, latent, optimizer, tick)
            diverged |= failed
        else:
            estimate = guidance.estimate(latent)
        clean = latent - sigma * fuse(estimate.noise, estimate.maps, settings.fusion)
        latent = ancestral_step(latent, clean, sigma, next_sigma, noise(1))
        latents.append(latent)
        maps.append(estimate.maps)
        tick(clean)

    if not latent.isfinite().all():
        raise AnagramError(
            "The model's predictions overflowed. Lower cfg and the optimizer's rates, "
            "or run the model in bf16 or fp32."
        )
    return Samples(torch.stack(latents), torch.stack(maps), losses, diverged)


def ancestral_step(
    latent: Tensor, clean: Tensor, sigma: float, next_sigma: float, fresh: Tensor
) -> Tensor:
    """Euler ancestral: go below the next noise level, then add fresh noise up to it."""
    down = next_sigma**2 / sigma
    return clean + down / sigma * (latent - clean) + (next_sigma**2 - down**2) ** 0.5 * fresh
