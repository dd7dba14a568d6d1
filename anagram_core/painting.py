"""From encoded prompts to finished pixels on a diffusers model: sample, decode, and pick."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .backends.model import Model
from .decode import decode, finished
from .drafts import starting_latents
from .judge import Judge
from .noise import Noise, seeded_noise, trailing_sigmas
from .parts import in_parts
from .results import to_bytes
from .sampler import Progress, Samples, sample
from .scores import Scores, side_by_side
from .settings import Settings
from .text import Prompts, Text
from .views import View

_PIXELS_A_BATCH = 512 * 512


@dataclass(frozen=True)
class Brief:
    """What to paint. The batch cycles through `wordings`, as it does through the texts' prompts."""

    wordings: Sequence[Sequence[str]]  # each holds a prompt for every view
    views: Sequence[View]
    texts: Sequence[Text]
    settings: Settings
    size: tuple[int, int] | None = None
    negative: str | None = None


@dataclass(frozen=True)
class Painting:
    pixels: Tensor  # (3, height, width) bytes
    side_by_side: float
    structure_left: float
    diverged: bool
    scores: Scores | None = None  # from the judge that picked it


def pictures_a_batch(model: Model, size: tuple[int, int] | None) -> int:
    width, height = model.size(size)
    return max(1, _PIXELS_A_BATCH // (width * height))


@torch.no_grad()
def paint(
    model: Model,
    brief: Brief,
    seeds: Sequence[int],
    best_of: int = 1,
    judge: Judge | None = None,
    progress: Progress | None = None,
) -> list[Painting]:
    """One picture for each seed: with a judge, its pick of `best_of` tries."""
    settings, negative = brief.settings, brief.negative
    if negative is None and settings.null == "empty_prompt":
        negative = ""
    null = None if negative is None else model.embed(negative)
    prompts = Prompts.assemble(brief.views, brief.texts, null, settings).to(model.device)
    width, height = model.size(brief.size)
    shape = model.latent_channels, height // model.scale, width // model.scale
    noise = seeded_noise(seeds, shape, model.device)
    sigmas = trailing_sigmas(model.denoiser.training_sigmas, settings)

    # The tries share one set of drafts, and take its best pairings in turn.
    starts = starting_latents(model.denoiser, prompts, sigmas[0], noise, settings, best_of)
    at_once = max(1, pictures_a_batch(model, brief.size) // len(seeds)) * len(seeds)
    parts = iter(starts.flatten(1, 2).split(at_once, dim=1))

    def run(own_noise: Noise, report: Progress | None) -> Samples:
        return sample(model.denoiser, prompts, sigmas, own_noise, settings, report, next(parts))

    def noise_for_all_tries(count: int) -> Tensor:
        return noise(count * best_of).view(count, -1, *shape)

    samples = in_parts(run, noise_for_all_tries, progress, best_of * len(seeds), at_once)
    pictures = decode(model.decode, samples.latents[-1], prompts.views)
    pixels = to_bytes(finished(pictures, settings.contrast, settings.brightness))
    measures = side_by_side(samples.maps[-1]), samples.structure_left, samples.diverged
    by_try = zip(pixels, *(measure.tolist() for measure in measures), strict=True)
    tries = [Painting(*facts) for facts in by_try]
    if judge is None:
        return tries
    return [
        _pick(tries[at :: len(seeds)], judge, brief.views, brief.wordings[at % len(brief.wordings)])
        for at in range(len(seeds))
    ]


def _pick(
    tries: list[Painting], judge: Judge, views: Sequence[View], prompts: Sequence[str]
) -> Painting:
    verdicts = judge.score(torch.stack([one.pixels for one in tries]) / 255, views, prompts)
    best = max(range(len(tries)), key=lambda at: verdicts[at][1])
    return replace(tries[best], scores=verdicts[best][0])
