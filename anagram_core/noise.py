"""Noise levels, and random numbers that belong to one picture each."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Noise = Callable[[int], Tensor]
"""Draws standard normal latents for so many candidates of each picture, candidate by candidate."""


def seeded_noise(seeds: Sequence[int], shape: Sequence[int], device: torch.device) -> Noise:
    """Each picture has its own generator, on the CPU, so neither batch nor device changes it."""
    generators = [torch.Generator().manual_seed(seed % 2**64) for seed in seeds]

    def draw(candidates: int) -> Tensor:
        drawn = [torch.randn(candidates, *shape, generator=source) for source in generators]
        return torch.stack(drawn, dim=1).flatten(0, 1).to(device)

    return draw


def trailing_sigmas(training_sigmas: Tensor, steps: int) -> list[float]:
    """Evenly spaced timesteps from the noisiest, then 0. Four are 999, 749, 499, 249."""
    count = len(training_sigmas)
    timesteps = [round(count - step * count / steps) - 1 for step in range(steps)]
    return [*training_sigmas[timesteps].tolist(), 0.0]
