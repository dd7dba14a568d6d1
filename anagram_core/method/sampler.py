"""The sampling loop: one picture, denoised under every view's prompt at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import AnagramError
from .denoiser import Denoiser
from .drafts import matched_starts
from .guidance import Guidance
from .noise import Noise
from .optimizer import optimize
from .routes import Route
from .text import Prompts

DIVERGED = (
    "The optimization diverged, so the picture may be spoiled; steps that overflowed were undone. "
    "Lower null_rate and latent_rate: the published rates suit SDXL-Turbo."
)

Progress = Callable[[int, int, Tensor | None], None]
"""Told the passes done, the passes in all, and after each step the clean latents so far."""


class Origin(NamedTuple):
    """A picture to start from."""

    seen: Tensor  # each view's latent of it: (views, batch, channels, height, width)
    mask: Tensor | None = None  # (batch, 1, height, width), in its frame: 1 is painted anew

    def part(self, pictures: slice) -> "Origin":
        return Origin(self.seen[:, pictures], None if self.mask is None else self.mask[pictures])


@dataclass(frozen=True)
class Samples:
    latents: Tensor  # (steps, views, batch, channels, height, width), after each step
    maps: Tensor  # (steps, views, batch, 1, grid height, grid width); both in the views' frames
    losses: dict[int, Tensor]  # by optimized step: (iterations, structure and semantic, batch)
    diverged: Tensor  # (batch,)

    @property
    def last(self) -> tuple[Tensor, Tensor]:
        """What a route makes the picture from."""
        return self.latents[-1], self.maps[-1]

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
    route: Route,
    sigmas: Sequence[float],
    noise: Noise,
    origin: Origin | None = None,
    progress: Progress | None = None,
) -> Samples:
    settings, steps = route.settings, len(sigmas) - 1
    total = sum(settings.optimizer.iterations_at(step) + 1 for step in range(steps))
    done = 0

    def tick(clean: Tensor | None = None) -> None:
        nonlocal done
        done += 1
        if progress:
            progress(done, total, clean)

    starts = route.noise(noise, settings.drafts)
    if origin and settings.denoise < 1:
        starts = origin.seen[:, None] + sigmas[0] * starts
    elif settings.scales_start:
        starts = (sigmas[0] ** 2 + 1) ** 0.5 * starts
    seen = matched_starts(Guidance(denoiser, prompts, sigmas[0], cfg=1), route, starts)
    latents, maps, losses = [], [], {}
    diverged = torch.zeros(seen.shape[1], dtype=torch.bool, device=seen.device)

    for step, (sigma, next_sigma) in enumerate(pairwise(sigmas)):
        cfg = settings.cfg if step < settings.guided_steps else 1.0
        guidance = Guidance(denoiser, prompts, sigma, cfg)
        if settings.optimizer.iterations_at(step):
            seen, estimate, losses[step], failed = optimize(guidance, route, seen, tick)
            diverged |= failed
        else:
            estimate = guidance.estimate(seen)
        cleans = seen - sigma * estimate.noise
        if not cleans.isfinite().all():
            raise AnagramError(
                "The model's predictions overflowed. Lower cfg and the optimizer's rates, "
                "or run the model in bf16 or fp32."
            )
        if origin and origin.mask is not None:
            cleans = origin.seen.lerp(cleans, route.spread(origin.mask))
        if next_sigma:
            agreed = route.agree(cleans, estimate.maps)
            # A few-step model would finish the stronger subject and drop the other. So each view
            # may keep a part of its own drawing, less at every step.
            kept = agreed.lerp(cleans, settings.independence * (1 - step / (steps - 1)))
            fresh = route.noise(noise, 1)[:, 0]
            seen = step_down(seen, kept, fresh, sigma, next_sigma, settings.stepping)
        else:
            seen = agreed = route.conclude(cleans, estimate.maps)
        latents.append(seen)
        maps.append(estimate.maps)
        tick(route.views[0].carry_back(agreed[0]))
    return Samples(torch.stack(latents), torch.stack(maps), losses, diverged)


def step_down(
    latent: Tensor, clean: Tensor, fresh: Tensor, sigma: float, next_sigma: float, stepping: str
) -> Tensor:
    """Keep the old noise up to some level, then add fresh noise up to the next."""
    down = {"euler": next_sigma, "ancestral": next_sigma**2 / sigma, "renoise": 0}[stepping]
    return clean + down / sigma * (latent - clean) + max(next_sigma**2 - down**2, 0) ** 0.5 * fresh
