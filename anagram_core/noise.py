"""Noise levels, and random numbers that belong to one picture each."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .settings import Settings

Noise = Callable[[int], Tensor]
"""Draws so many standard normal latents for each picture: (count, batch, channels, ...)."""


def seeded_noise(seeds: Sequence[int], shape: Sequence[int], device: torch.device) -> Noise:
    """Each picture has its own generator, on the CPU, so neither batch nor device changes it."""
    generators = [torch.Generator().manual_seed(seed % 2**64) for seed in seeds]

    def draw(count: int) -> Tensor:
        drawn = [torch.randn(count, *shape, generator=source) for source in generators]
        return torch.stack(drawn, dim=1).to(device)

    return draw


def trailing_sigmas(training_sigmas: Tensor, settings: Settings) -> list[float]:
    """Evenly spaced timesteps from the noisiest, then 0. Four are 999, 749, 499, 249."""
    count, steps = len(training_sigmas), settings.steps
    timesteps = [round(count - step * count / steps) - 1 for step in range(steps)]
    timesteps = [t for t in timesteps if t >= settings.last_timestep]
    return [*training_sigmas[timesteps].tolist(), 0.0]
