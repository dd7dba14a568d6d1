"""From encoded prompts to finished pixels on a diffusers model: sample, decode, and pick."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .backends.model import Model
from .decode import decode, finished
from .judge import Judge
from .noise import seeded_noise, trailing_sigmas
from .results import to_bytes
from .sampler import sample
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
    seed: int
    side_by_side: float
    structure_left: float
    diverged: bool
    scores: Scores | None = None  # from the judge that picked it


def pictures_a_batch(model: Model, size: tuple[int, int] | None) -> int:
    width, height = model.size(size)
    return max(1, _PIXELS_A_BATCH // (width * height))


def paint(
    model: Model,
    brief: Brief,
    seeds: Sequence[int],
    best_of: int = 1,
    judge: Judge | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> list[Painting]:
    """One picture for each seed. With a judge, the best of the seeds from seed * best_of on."""
    at_once = max(1, pictures_a_batch(model, brief.size) // len(seeds))
    tries: list[Painting] = []
    for first in range(0, best_of, at_once):
        offsets = range(first, min(first + at_once, best_of))

        def report(share: float, offsets: range = offsets) -> None:
            progress((offsets.start + share * len(offsets)) / best_of)

        tried = [seed * best_of + offset for offset in offsets for seed in seeds]
        tries += _paint_batch(model, brief, tried, report)
    if judge is None:
        return tries
    return [
        _pick(tries[at :: len(seeds)], judge, brief.views, brief.wordings[at % len(brief.wordings)])
        for at in range(len(seeds))
    ]


def _paint_batch(
    model: Model, brief: Brief, seeds: list[int], progress: Callable[[float], None]
) -> list[Painting]:
    settings, negative = brief.settings, brief.negative
    if negative is None and settings.null == "empty_prompt":
        negative = ""
    null = None if negative is None else model.embed(negative)
    prompts = Prompts.assemble(brief.views, brief.texts, null, settings).to(model.device)
    width, height = model.size(brief.size)
    shape = model.latent_channels, height // model.scale, width // model.scale
    samples = sample(
        model.denoiser,
        prompts,
        trailing_sigmas(model.denoiser.training_sigmas, settings),
        seeded_noise(seeds, shape, model.device),
        settings,
        lambda done, total, _: progress(done / total),
    )
    pictures = decode(model.decode, samples.latents[-1], prompts.views)
    pixels = to_bytes(finished(pictures, settings.contrast, settings.brightness))
    measures = side_by_side(samples.maps[-1]), samples.structure_left, samples.diverged
    by_picture = zip(pixels, seeds, *(measure.tolist() for measure in measures), strict=True)
    return [Painting(*parts) for parts in by_picture]


def _pick(
    tries: list[Painting], judge: Judge, views: Sequence[View], prompts: Sequence[str]
) -> Painting:
    verdicts = judge.score(torch.stack([one.pixels for one in tries]) / 255, views, prompts)
    best = max(range(len(tries)), key=lambda at: verdicts[at][1])
    return replace(tries[best], scores=verdicts[best][0])
