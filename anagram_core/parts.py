"""Sampling a batch a few pictures at a time, with the same result as all at once."""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor

from .noise import Noise
from .sampler import Progress, Samples


def in_parts(
    run: Callable[[Noise, Progress | None], Samples],
    noise: Noise,
    progress: Progress | None,
    batch: int,
    at_once: int,
) -> Samples:
    firsts = range(0, batch, at_once)
    drawn: list[Tensor] = []  # for the whole batch, as the first part asks for them

    def run_part(part: int, first: int) -> Samples:
        draws = count()

        def own_noise(wanted: int) -> Tensor:
            if (draw := next(draws)) == len(drawn):
                drawn.append(noise(wanted))
            return drawn[draw][:, first : first + at_once]

        def report(done: int, total: int, clean: Tensor | None) -> None:
            if progress:
                progress(part * total + done, len(firsts) * total, clean)

        return run(own_noise, report)

    parts = [run_part(*numbers) for numbers in enumerate(firsts)]
    return Samples(
        torch.cat([part.latents for part in parts], dim=1),
        torch.cat([part.maps for part in parts], dim=2),
        {step: torch.cat([part.losses[step] for part in parts], dim=2) for step in parts[0].losses},
        torch.cat([part.diverged for part in parts]),
    )
