"""Making anagrams from Python."""

import platform
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any

from . import __version__
from .backends.model import Model, load_model
from .card import AUTO
from .painting import paint, prompts_for
from .request import Request, views_for
from .results import RECORD_FORMAT, Anagram
from .settings import Settings
from .views import View

_PIXELS_A_BATCH = 512 * 512


def generate(
    prompts: Sequence[str],
    views: str | View | Sequence[str | View] = (),
    *,
    model: str | Model = "pocket",
    preset: str = AUTO,
    seed: int = 0,
    count: int = 1,
    size: tuple[int, int] | None = None,
    keywords: Sequence[str] = (),
    negative: str | None = None,
    **settings: Any,
) -> list[Anagram]:
    """Make `count` pictures, each showing the first prompt upright and the others in `views`.

    `size` is (width, height). `settings` changes the preset: `steps=8`, `null_rate=0.05`.
    """
    prompts = (prompts,) if isinstance(prompts, str) else tuple(prompts)
    chosen_views = views_for(len(prompts), views)
    request = Request(prompts, chosen_views, tuple(keywords), negative, size, seed, count)
    loaded = load_model(model) if isinstance(model, str) else model
    return list(fulfil(request, loaded, loaded.card.settings(preset).changed(**settings)))


def fulfil(
    request: Request,
    model: Model,
    settings: Settings,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Iterator[Anagram]:
    """Yield the pictures as they are finished, a batch at a time."""
    started = time.perf_counter()
    texts = [model.encode(*prompt) for prompt in request.prompts_with_keywords]
    prompts = prompts_for(model, request.views, texts, settings, request.negative)
    width, height = request.size or (model.side, model.side)
    at_once = max(1, _PIXELS_A_BATCH // (width * height))
    record = {
        "format": RECORD_FORMAT,
        "prompts": list(request.prompts),
        "views": [view.name for view in request.views],
        "keywords": [keywords for _, keywords in request.prompts_with_keywords],
        "negative": request.negative,
        "width": width,
        "height": height,
        "model": model.name,
        "device": str(model.device),
        "settings": asdict(settings),
        "versions": versions(),
    }
    for first in range(0, request.count, at_once):
        seeds = [request.seed + n for n in range(first, min(first + at_once, request.count))]

        def report(done: int, total: int, _: object, at: int = first, n: int = len(seeds)) -> None:
            progress((at + n * done / total) / request.count)

        pixels, samples = paint(model, prompts, seeds, (width, height), settings, report)
        for warning in samples.warnings:
            warnings.warn(warning, stacklevel=2)
        seconds = round((time.perf_counter() - started) / len(seeds), 3)
        for seed, picture in zip(seeds, pixels, strict=True):
            own = {"seed": seed, "seconds": seconds, "warnings": samples.warnings}
            yield Anagram(picture, record | own)
        started = time.perf_counter()


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "diffusers", "transformers")}
    return {"anagram": __version__, "python": platform.python_version(), **libraries}
