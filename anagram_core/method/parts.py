"""Sampling a batch a few pictures at a time, with the same result as all at once."""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor

from ..errors import is_out_of_memory
from ..runtime.recovery import release_failed_pass
from .noise import Noise
from .sampler import Origin, Progress, Samples

_PIXELS_AT_ONCE = 512 * 512


def pictures_at_once(pixels: int) -> int:
    """How many of that size to put in a batch. With more, a CPU would take longer over each."""
    return max(1, _PIXELS_AT_ONCE // pixels)


def in_parts(
    run: Callable[[Noise, Origin | None, Progress | None], Samples],
    noise: Noise,
    origin: Origin | None,
    progress: Progress | None,
    batch: int,
    at_once: int,
    fewest: int = 1,
) -> Samples:
    """If memory runs out, parts are halved, down to `fewest` pictures."""
    drawn: list[Tensor] = []  # for the whole batch, as the first part asks for them

    def run_part(part: slice) -> Samples:
        draws = count()

        def own_noise(wanted: int) -> Tensor:
            if (draw := next(draws)) == len(drawn):
                drawn.append(noise(wanted))
            return drawn[draw][:, part]

        def report(done: int, total: int, clean: Tensor | None) -> None:
            if progress:
                progress(part.start * total + (part.stop - part.start) * done, batch * total, clean)

        return run(own_noise, origin.part(part) if origin else None, report)

    parts, first = [], 0
    while first < batch:
        at_once = min(at_once, batch - first)
        try:
            parts.append(run_part(slice(first, first + at_once)))
            first += at_once
        except RuntimeError as error:
            if at_once // 2 < fewest or not is_out_of_memory(error):
                raise
            release_failed_pass(error)
            at_once //= 2
    return Samples(
        torch.cat([part.latents for part in parts], dim=2),
        torch.cat([part.maps for part in parts], dim=2),
        {step: torch.cat([part.losses[step] for part in parts], dim=2) for step in parts[0].losses},
        torch.cat([part.diverged for part in parts]),
    )
