"""The noise schedule, and pools of encoded pictures."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from training.pictures import SQUARE, Drawings, silhouettes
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
    ) -> LatentPool:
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
