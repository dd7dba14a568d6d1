"""Making anagrams from Python: a request becomes a job, and its results become Anagrams."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import AnagramError
from ..io.images import read_pixels
from ..models.card import AUTO, ModelCard
from ..models.loading import Model, load_model
from ..models.sources import locate
from ..s2co.conditioning import OwnPicture
from ..s2co.job import InitImage, Job, Prompt
from ..s2co.result import DIVERGED
from ..s2co.sampling import Progress
from ..scoring.judge import Judge
from ..scoring.picking import Picture, best_pictures
from ..settings import Settings
from ..views import View
from .recipes import recipe_of, without_folders
from .records import versions
from .request import Request, views_for
from .results import Anagram


def generate(
    prompts: Sequence[str],
    views: str | View | Sequence[str | View] = (),
    *,
    model: str | Path | Model = "pocket",
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    preset: str = AUTO,
    size: int | tuple[int, int] | None = None,
    keywords: Sequence[str] = (),
    negative: str | Sequence[str] | None = None,
    weights: Sequence[float] = (),
    picture: str | Path | None = None,
    start: str | Path | None = None,
    mask: str | Path | None = None,
    judge: str | Judge | None = None,
    **options: Any,
) -> list[Anagram]:
    """Make pictures that show the first prompt upright, and the others in `views`.

    `size` is (width, height). `options` are those of the command line: `seed=3`, `count=4`,
    `best_of=8`, `upscale=2`, and changes to the preset such as `steps=8`.
    """
    if isinstance(model, Model) and (device or dtype):
        raise AnagramError("This model is loaded already. Give device and dtype to load_model.")
    prompts = _as_tuple(prompts)
    files = {"picture": picture, "start": start, "mask": mask}
    asked: dict[str, Any] = {
        field.name: options.pop(field.name) for field in fields(Request) if field.name in options
    }
    asked |= {name: Path(file) for name, file in files.items() if file}
    request = Request(
        prompts,
        views_for(len(prompts), views),
        tuple(keywords),
        _as_tuple(negative or ()),
        tuple(weights),
        (size, size) if isinstance(size, int) else size,
        **asked,
    )
    card = model.card if isinstance(model, Model) else ModelCard.read(locate(str(model)))
    judge_name = judge.name if isinstance(judge, Judge) else judge
    settings = request.settings_on(card, judge_name, card.settings(preset), options)
    loaded = model if isinstance(model, Model) else load_model(model, device, dtype=dtype)
    return list(fulfil(request, loaded, settings, judge))


def fulfil(
    request: Request,
    model: Model,
    settings: Settings,
    judge: str | Judge | None = None,
    progress: Progress = lambda done, total, denoised: None,
) -> Iterator[Anagram]:
    """Yield the pictures as they are finished, a batch at a time."""
    size = model.size(request.size)
    upscales = request.final_size(size) != size
    if not isinstance(judge, Judge):
        judge = Judge(judge or model.card.judge, model.device) if judge or request.picks else None
    started = time.perf_counter()
    job = _job(request, model, settings, size)
    record = recipe_of(request, settings, size) | {
        "model": without_folders(model.name),
        "device": str(model.device),
        "dtype": model.dtype,
        "judge": judge and without_folders(judge.name),
        "versions": versions(),
    }
    seeds = iter(job.seeds)
    for pictures in best_pictures(
        job, model.denoiser, model.vae, request.best_of, judge, [request.prompts], progress
    ):
        if upscales:
            pictures = _upscaled(pictures, job, request, model)
        seconds = round((time.perf_counter() - started) / len(pictures), 3)
        for picture in pictures:
            if picture.diverged:
                warnings.warn(DIVERGED, stacklevel=2)
            own = {
                "seed": next(seeds),
                "picked_seed": picture.seed,  # makes this picture with no picking
                "seconds": seconds,
                "diverged": picture.diverged,
                "side_by_side": round(picture.side_by_side, 4),
                "scores": picture.scores and asdict(picture.scores),
            }
            yield Anagram(picture.pixels, record | own)
        started = time.perf_counter()


def _job(request: Request, model: Model, settings: Settings, size: tuple[int, int]) -> Job:
    own = OwnPicture(_read(request.picture), request.strength) if request.picture else None
    negatives, weights = request.negatives or ("",), request.weights or (1.0,)
    prompts = [
        Prompt(
            view,
            model.encode(*request.prompts_with_keywords[at]),
            model.embed(negative) if (negative := negatives[at % len(negatives)]) else None,
            weights[at % len(weights)],
            own if at + 1 == request.picture_view else None,
        )
        for at, view in enumerate(request.views)
    ]
    mask = _read(request.mask).mean(1, keepdim=True) if request.mask else None
    init = InitImage(_read(request.start), mask) if request.start else None
    seeds = range(request.seed, request.seed + request.count)
    return Job(prompts, settings, size, seeds, init, partial(model.embed, ""))


def _upscaled(pictures: list[Picture], job: Job, request: Request, model: Model) -> list[Picture]:
    pixels, seeds = torch.stack([p.pixels for p in pictures]) / 255, [p.seed for p in pictures]
    job = job.upscaled(pixels, seeds, request.upscale, request.upscale_denoise)
    larger = [each for batch in best_pictures(job, model.denoiser, model.vae) for each in batch]
    return [replace(old, pixels=new.pixels) for old, new in zip(pictures, larger, strict=True)]


def _read(path: Path) -> Tensor:
    return read_pixels(path)[None] / 255


def _as_tuple(texts: str | Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
