"""From encoded prompts to finished pixels on a diffusers model: sample, decode, and pick."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .backends.model import Model
from .judge import Judge
from .method.finishing import finished
from .method.fitting import fitted
from .method.noise import seeded_noise, trailing_sigmas
from .method.parts import pictures_at_once
from .method.routes import OwnPicture, route_for
from .method.sampler import Origin, sample
from .method.text import Prompts, Text
from .results import to_bytes
from .scores import Scores, side_by_side
from .settings import Settings
from .upscaling import refining
from .views import View


@dataclass(frozen=True)
class Brief:
    """What to paint. The batch cycles through `wordings`, as it does through the texts' prompts."""

    wordings: Sequence[Sequence[str]]  # each holds a prompt for every view
    views: Sequence[View]
    texts: Sequence[Text]
    settings: Settings
    size: tuple[int, int] | None = None
    negatives: Sequence[str] = ()  # these three are for each view, or empty
    weights: Sequence[float] = ()
    pictures: Sequence[OwnPicture | None] = ()
    start: Tensor | None = None  # (1, 3, any height, any width) in [0, 1]
    mask: Tensor | None = None  # likewise, with one channel


@dataclass(frozen=True)
class Painting:
    pixels: Tensor  # (3, height, width) bytes
    seed: int
    side_by_side: float
    structure_left: float
    diverged: bool
    scores: Scores | None = None  # from the judge that picked it


def pictures_a_batch(model: Model, size: tuple[int, int] | None) -> int:
    return pictures_at_once(math.prod(model.size(size)))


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


def upscaled(
    model: Model, brief: Brief, painting: Painting, size: tuple[int, int], denoise: float
) -> Painting:
    settings, start = refining(brief.settings, denoise), painting.pixels[None] / 255
    larger = replace(brief, settings=settings, size=size, start=start)
    (refined,) = _paint_batch(model, larger, [painting.seed], lambda share_done: None)
    return replace(painting, pixels=refined.pixels)


def _paint_batch(
    model: Model, brief: Brief, seeds: list[int], progress: Callable[[float], None]
) -> list[Painting]:
    settings, size = brief.settings.suited_to(brief.views), model.size(brief.size)
    route = route_for(brief.views, brief.weights, size, model.codec, settings, brief.pictures)
    cells = size[0] // model.scale, size[1] // model.scale
    start, mask = (
        None if given is None else fitted(given, size).to(model.device)
        for given in (brief.start, brief.mask)
    )
    origin = None
    if start is not None:
        seen = route.encoded(start).expand(-1, len(seeds), -1, -1, -1)
        origin = Origin(seen, None if mask is None else fitted(mask, cells))
    samples = sample(
        model.denoiser,
        Prompts.assemble(brief.texts, _negatives(model, brief), settings).to(model.device),
        route,
        trailing_sigmas(model.denoiser.training_sigmas, settings),
        seeded_noise(seeds, (model.latent_channels, cells[1], cells[0]), model.device),
        origin,
        lambda done, total, _: progress(done / total),
    )
    pictures = finished(route.picture(*samples.last), settings.contrast, settings.brightness)
    if start is not None and mask is not None:  # what is kept is spared even the VAE
        pictures = start.lerp(pictures, mask)
    apart = side_by_side(route.gather(samples.maps[-1]))
    measures = (measure.tolist() for measure in (apart, samples.structure_left, samples.diverged))
    return [Painting(*parts) for parts in zip(to_bytes(pictures), seeds, *measures, strict=True)]


def _negatives(model: Model, brief: Brief) -> list[Text | None]:
    wordings = brief.negatives or [""] * len(brief.views)
    from_empty = brief.settings.null == "empty_prompt"
    return [model.embed(wording) if wording or from_empty else None for wording in wordings]


def _pick(
    tries: list[Painting], judge: Judge, views: Sequence[View], prompts: Sequence[str]
) -> Painting:
    verdicts = judge.score(torch.stack([one.pixels for one in tries]) / 255, views, prompts)
    best = max(range(len(tries)), key=lambda at: verdicts[at][1])
    return replace(tries[best], scores=verdicts[best][0])
