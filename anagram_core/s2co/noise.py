"""Noise levels, and noise that belongs to one picture each."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..settings import Settings
from ..views import Negate, View

Noise = Callable[[int], Tensor]
"""Draws so many standard normal latents for each picture: (count, batch, channels, ...)."""


def trailing_sigmas(training_sigmas: Tensor, settings: Settings) -> list[float]:
    """Evenly spaced timesteps from the noisiest, then 0. Four are 999, 749, 499, 249."""
    count, steps = len(training_sigmas), settings.steps
    first, last = settings.first_timestep + 1, settings.last_timestep + 1
    # In thousandths of the table, as LCM's has only 50 levels.
    levels = [round(first - step * first / steps) for step in range(steps)]
    levels = [level for level in levels if level >= last] or levels[:1]
    entries = [max(round(level * settings.denoise * count / 1000) - 1, 0) for level in levels]
    return [*training_sigmas[list(dict.fromkeys(entries))].tolist(), 0.0]


def seeded_noise(seeds: Sequence[int], shape: Sequence[int], device: torch.device) -> Noise:
    """Each picture has its own generator, on the CPU, so neither batch nor device changes it."""
    generators = [torch.Generator().manual_seed(seed % 2**64) for seed in seeds]

    def draw(count: int) -> Tensor:
        drawn = [torch.randn(count, *shape, generator=source) for source in generators]
        return torch.stack(drawn, dim=1).to(device)

    return draw


def noise_for(views: Sequence[View], noise: Noise, count: int) -> Tensor:
    """(views, count, batch, ...). Views have one noise wherever moving it leaves it Gaussian."""
    common = noise(count)
    size = common.shape[-2:]
    return torch.stack(
        [
            polarity(view) * view.carry(common) if _permutes(view, *size) else noise(count)
            for view in views
        ]
    )


def polarity(view: View) -> int:
    """-1 if the view swaps light and dark, which roughly negates a latent's variations too."""
    return (-1) ** sum(isinstance(step, Negate) for step in view.steps)


@lru_cache(64)
def _permutes(view: View, height: int, width: int) -> bool:
    cells = torch.arange(1.0, height * width + 1)
    return view.carry(cells.view(height, width)).flatten().sort().values.equal(cells)
