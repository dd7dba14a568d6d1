"""Making anagrams from Python: a request becomes a job, and its results become Anagrams."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..errors import AnagramError
from ..io.images import Source, fitted, from_image, read_image, read_mask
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
from .records import Record, versions
from .request import Request, views_for
from .results import Anagram

_NUMBERS = [field.name for field in fields(Request) if type(field.default) in (int, float)]


def generate(
    prompts: Sequence[str],
    views: str | View | Sequence[str | View] = (),
    *,
    model: str | Path | Model = "pocket",
    config: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    preset: str = AUTO,
    size: int | Sequence[int] | None = None,
    keywords: Sequence[str] = (),
    negative: str | Sequence[str] | None = None,
    weights: Sequence[float] = (),
    picture: str | Source | None = None,
    start: str | Source | None = None,
    mask: str | Source | None = None,
    judge: str | Judge | None = None,
    **options: Any,
) -> list[Anagram]:
    """Make pictures that show the first prompt upright, and the others in `views`.

    `size` is (width, height). `options` are those of the command line: `seed=3`, `count=4`,
    `best_of=8`, `upscale=2`, and changes to the preset such as `steps=8`.
    """
    if isinstance(model, Model) and (config or device or dtype):
        raise AnagramError(
            "This model is loaded already. Give config, device and dtype to load_model."
        )
    options = {name: _plain(value) for name, value in options.items()}
    asked = {name: options.pop(name) for name in _NUMBERS if name in options}
    lists = {"prompts": prompts, "keywords": keywords, "negatives": negative, "weights": weights}
    asked |= {name: _as_tuple(value) for name, value in lists.items()}
    files = {"picture": picture, "start": start, "mask": mask}
    asked |= {name: _source(name, file) for name, file in files.items() if file is not None}
    if sides := _as_tuple(size):
        asked["size"] = sides * 2 if len(sides) == 1 else sides
    request = Request(views=views_for(len(asked["prompts"]), views), **asked)
    request.refuse_idle(asked)
    card = model.card if isinstance(model, Model) else ModelCard.read(locate(str(model)))
    judge_name = judge.name if isinstance(judge, Judge) else judge
    settings = request.settings_on(card, judge_name, card.settings(preset), options)
    request.check_drawable(card, settings, asked)
    loaded = model if isinstance(model, Model) else load_model(model, device, config, dtype)
    return [*batch for batch in fulfil(request, loaded, settings, judge)]


def fulfil(
    request: Request,
    model: Model,
    settings: Settings,
    judge: str | Judge | None = None,
    progress: Progress = lambda done, total, denoised: None,
) -> Iterator[list[Anagram]]:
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
    batches = best_pictures(
        job, model.denoiser, model.vae, request.best_of, judge, [request.prompts], progress
    )
    seeds = iter(job.seeds)
    for pictures in _upscaled(batches, job, request, model) if upscales else batches:
        if any(picture.diverged for picture in pictures):
            warnings.warn(DIVERGED, stacklevel=2)
        shared = record | {"seconds": round((time.perf_counter() - started) / len(pictures), 3)}
        yield [Anagram(each.pixels, shared | _own_record(each, next(seeds))) for each in pictures]
        started = time.perf_counter()


def _own_record(picture: Picture, seed: int) -> Record:
    return {
        "seed": seed,
        "picked_seed": picture.seed,  # makes this picture with no picking
        "diverged": picture.diverged,
        "side_by_side": round(picture.side_by_side, 4),
        "scores": picture.scores and asdict(picture.scores),
    }


def _job(request: Request, model: Model, settings: Settings, size: tuple[int, int]) -> Job:
    own = OwnPicture(_read(request.picture, request), request.strength) if request.picture else None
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
    seeds = range(request.seed, request.seed + request.count)
    return Job(prompts, settings, size, seeds, _init_image(request, size), partial(model.embed, ""))


def _init_image(request: Request, size: tuple[int, int]) -> InitImage | None:
    if not request.start:
        return None
    start = _read(request.start, request)
    if not request.mask:
        return InitImage(start)
    if request.format_1:
        mask = (_read(request.mask, request) / 255).mean(1, keepdim=True)
        return InitImage(start, mask, feather=0)
    mask = from_image(read_mask(request.mask))[None]
    if not fitted(mask, size).any():
        raise AnagramError(
            f"Only the middle of the mask fits a {size[0]}x{size[1]} picture, and that is black. "
            "Give the mask the picture's shape, or choose another --size."
        )
    return InitImage(start, mask)


def _upscaled(
    batches: Iterator[list[Picture]], job: Job, request: Request, model: Model
) -> Iterator[list[Picture]]:
    """Fewer large pictures fit in a batch, and each batch is handed on as soon as it is done."""
    for pictures in batches:
        pixels, seeds = torch.stack([p.pixels for p in pictures]), [p.seed for p in pictures]
        second = job.upscaled(pixels, seeds, request.upscale, request.upscale_denoise)
        if request.format_1 and second.init:
            second.init = second.init._replace(original=None)
        small = iter(pictures)
        for larger in best_pictures(second, model.denoiser, model.vae):
            yield [replace(next(small), pixels=each.pixels) for each in larger]


def _read(source: Source, request: Request) -> Tensor:
    return from_image(read_image(source, on_white=request.format_1))[None]


def _source(name: str, given: object) -> Source:
    if isinstance(given, Image.Image):
        return given
    if isinstance(given, str | os.PathLike):
        return Path(given)
    raise AnagramError(f"{name} must be a file's name or a PIL image, not {type(given).__name__}.")


def _plain(value: Any) -> Any:
    """The numbers and arrays of numpy and torch, as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _as_tuple(given: Any) -> tuple[Any, ...]:
    """From none, one or several."""
    if (given := _plain(given)) is None:
        return ()
    return (given,) if isinstance(given, str | int | float) else tuple(map(_plain, given))
