"""The sampling loop: one latent, denoised under every view's prompt at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from .denoiser import Denoiser
from .drafts import matched_starts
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
    def structure_left(self) -> Tensor:
        """The share of the structure loss that optimizing left: each picture's mean over steps."""
        shares = [losses[-1, 0] / losses[0, 0].clamp(min=1e-12) for losses in self.losses.values()]
        return torch.stack(shares).mean(0) if shares else torch.ones_like(self.diverged).float()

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
    optimizer, steps = settings.optimizer, len(sigmas) - 1
    total = sum(optimizer.iterations_at(step) + 1 for step in range(steps))
    done = 0

    def tick(clean: Tensor | None = None) -> None:
        nonlocal done
        done += 1
        if progress:
            progress(done, total, clean)

    starts = noise(settings.drafts) * ((sigmas[0] ** 2 + 1) ** 0.5 if settings.scaled_start else 1)
    if settings.drafts > 1:
        own = matched_starts(Guidance(denoiser, prompts, sigmas[0], settings.cfg), starts)
    else:
        own = starts.expand(len(prompts.views), *starts.shape[1:])
    latent, offsets = own[0], own - own[0]
    latents, maps, losses = [], [], {}
    diverged = torch.zeros(len(latent), dtype=torch.bool, device=latent.device)

    for step, (sigma, next_sigma) in enumerate(pairwise(sigmas)):
        cfg = settings.cfg if step < settings.guided_steps else 1.0
        guidance = Guidance(denoiser, prompts, sigma, cfg, offsets)
        if optimizer.iterations_at(step):
            latent, estimate, losses[step], failed = optimize(guidance, latent, optimizer, tick)
            diverged |= failed
        else:
            estimate = guidance.estimate(latent)
        cleans = latent - sigma * estimate.noise
        clean = fuse(cleans, estimate.maps, settings.fusion)
        latent = ancestral_step(latent, clean, sigma, next_sigma, noise(1)[0])
        # A few-step model would finish the stronger subject and drop the other. So each view may
        # keep a part of its own drawing, less at every step.
        kept = settings.independence * (1 - step / max(steps - 1, 1))
        offsets = ancestral_step(offsets, kept * (cleans - clean), sigma, next_sigma, fresh=0)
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
    latent: Tensor, clean: Tensor, sigma: float, next_sigma: float, fresh: Tensor | float
) -> Tensor:
    """Euler ancestral: go below the next noise level, then add fresh noise up to it."""
    down = next_sigma**2 / sigma
    return clean + down / sigma * (latent - clean) + (next_sigma**2 - down**2) ** 0.5 * fresh
