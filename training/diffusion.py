"""The noise schedule, pools of encoded pictures, and a sampler for one or two views."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from training.pictures import SQUARE, Drawings, silhouettes, turn, turn_back
from training.runtime import Run

TIMESTEPS = 1000


class Schedule:
    """SDXL's noise levels: a noisy latent is `signal * clean + spread * noise`."""

    def __init__(self, device: torch.device) -> None:
        betas = torch.linspace(0.00085**0.5, 0.012**0.5, TIMESTEPS).square()
        kept = (1 - betas).cumprod(0).view(-1, 1, 1, 1).to(device)
        self.signal, self.spread = kept.sqrt(), (1 - kept).sqrt()

    def add_noise(self, clean: Tensor, noise: Tensor, times: Tensor) -> Tensor:
        return self.signal[times] * clean + self.spread[times] * noise

    def velocity(self, clean: Tensor, noise: Tensor, times: Tensor) -> Tensor:
        return self.signal[times] * noise - self.spread[times] * clean

    def clean(self, noisy: Tensor, velocity: Tensor, times: Tensor) -> Tensor:
        return self.signal[times] * noisy - self.spread[times] * velocity

    def sample(
        self, predict: Callable[[Tensor, Tensor], Tensor], noise: Tensor, steps: int, view: int = 0
    ) -> Tensor:
        """Euler-ancestral sampling from `predict(noisy, times)`, which gives velocities.

        With a view, `predict` gets the batch followed by its turned copy, and the two are averaged.
        """
        times = [round(TIMESTEPS * (1 - step / steps)) - 1 for step in range(steps)]
        sigmas = (self.spread / self.signal).flatten()
        latents = noise * sigmas[times[0]]
        for time, next_time in zip(times, [*times[1:], None], strict=True):
            noisy = latents * self.signal[time]
            rows = torch.cat([noisy, turn(noisy, view)]) if view else noisy
            row_times = torch.full((len(rows),), time, device=rows.device)
            clean = self.clean(rows, predict(rows, row_times), row_times)
            if view:
                clean = (clean[: len(noisy)] + turn_back(clean[len(noisy) :], view)) / 2
            if next_time is not None:
                kept = (sigmas[next_time] / sigmas[time]).square()
                fresh = torch.randn_like(clean) * sigmas[next_time] * (1 - kept).sqrt()
                latents = clean.lerp(latents, kept) + fresh
        return clean


@dataclass
class LatentPool:
    """Pictures encoded ahead of time, since encoding one costs more than learning from it."""

    latents: Tensor
    areas: Tensor
    traits: Tensor

    @staticmethod
    @torch.no_grad()
    def encode(
        run: Run,
        drawings: Drawings,
        encoder: Callable[[Tensor], Tensor],
        count: int,
        size: tuple[int, int] = SQUARE,
    ) -> "LatentPool":
        batch, parts = run.sized(512), []
        for _ in range(max(1, run.sized(count) // run.shrink // batch)):
            pictures = drawings.sample(batch, size)
            with run.autocast():
                latents = encoder(pictures.pixels)
            areas = silhouettes(pictures.coverage).bool()
            parts.append((latents.half().contiguous(), areas, pictures.traits))
        return LatentPool(*(torch.cat(column) for column in zip(*parts, strict=True)))

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        chosen = torch.randint(len(self.latents), (count,), device=self.latents.device)
        return self.latents[chosen].float(), self.areas[chosen].float(), self.traits[chosen]
