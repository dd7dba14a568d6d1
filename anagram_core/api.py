"""Making anagrams from Python."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from torch import Tensor

from .backends.model import Model, load_model
from .card import AUTO, ModelCard
from .judge import Judge
from .method.routes import OwnPicture
from .method.sampler import DIVERGED
from .painting import Brief, paint, pictures_a_batch, upscaled
from .recipes import recipe_of, without_folders
from .request import Request, views_for
from .results import Anagram, read_pixels
from .settings import Settings
from .sources import locate
from .versions import versions
from .views import View


def generate(
    prompts: Sequence[str],
    views: str | View | Sequence[str | View] = (),
    *,
    model: str | Path | Model = "pocket",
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
    settings = request.settings_on(card, judge_name, preset, options)
    loaded = model if isinstance(model, Model) else load_model(model)
    return list(fulfil(request, loaded, settings, judge))


def fulfil(
    request: Request,
    model: Model,
    settings: Settings,
    judge: str | Judge | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Iterator[Anagram]:
    """Yield the pictures as they are finished, a batch at a time."""
    size = model.size(request.size)
    final_size = request.final_size(size)
    if not isinstance(judge, Judge):
        judge = Judge(judge or model.card.judge, model.device) if judge or request.picks else None
    started = time.perf_counter()
    brief = _brief(request, model, settings)
    record = recipe_of(request, settings, size) | {
        "model": without_folders(model.name),
        "device": str(model.device),
        "judge": judge and without_folders(judge.name),
        "versions": versions(),
    }
    at_once = max(1, pictures_a_batch(model, size) // request.best_of)
    for first in range(0, request.count, at_once):
        numbers = range(first, min(first + at_once, request.count))

        def report(share: float, numbers: range = numbers) -> None:
            progress((numbers.start + share * len(numbers)) / request.count)

        seeds = [request.seed + number for number in numbers]
        paintings = paint(model, brief, seeds, request.best_of, judge, report)
        if final_size != size:
            denoise = request.upscale_denoise
            paintings = [upscaled(model, brief, one, final_size, denoise) for one in paintings]
        seconds = round((time.perf_counter() - started) / len(seeds), 3)
        for seed, painting in zip(seeds, paintings, strict=True):
            if painting.diverged:
                warnings.warn(DIVERGED, stacklevel=2)
            own = {
                "seed": seed,
                "picked_seed": painting.seed,  # makes this picture with no picking
                "seconds": seconds,
                "diverged": painting.diverged,
                "side_by_side": round(painting.side_by_side, 4),
                "scores": painting.scores and asdict(painting.scores),
            }
            yield Anagram(painting.pixels, record | own)
        started = time.perf_counter()


def _brief(request: Request, model: Model, settings: Settings) -> Brief:
    views = len(request.views)
    pictures: list[OwnPicture | None] = [None] * views
    if request.picture:
        pictures[request.picture_view - 1] = OwnPicture(_read(request.picture), request.strength)
    return Brief(
        [request.prompts],
        request.views,
        [model.encode(*prompt) for prompt in request.prompts_with_keywords],
        settings,
        request.size,
        request.negatives * (views if len(request.negatives) == 1 else 1),
        request.weights,
        pictures,
        _read(request.start) if request.start else None,
        _read(request.mask).mean(1, keepdim=True) if request.mask else None,
    )


def _read(path: Path) -> Tensor:
    return read_pixels(path)[None] / 255


def _as_tuple(texts: str | Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
