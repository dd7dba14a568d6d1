"""Making anagrams from Python."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .backends.model import Model, load_model
from .card import AUTO, ModelCard
from .judge import Judge
from .painting import Brief, paint, pictures_a_batch
from .request import Request, views_for
from .results import RECORD_FORMAT, Anagram
from .sampler import DIVERGED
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
    seed: int = 0,
    count: int = 1,
    size: int | tuple[int, int] | None = None,
    keywords: Sequence[str] = (),
    negative: str | None = None,
    best_of: int = 1,
    judge: str | Judge | None = None,
    **settings: Any,
) -> list[Anagram]:
    """Make `count` pictures, each showing the first prompt upright and the others in `views`.

    `size` is (width, height). `settings` changes the preset: `steps=8`, `null_rate=0.05`.
    """
    prompts = (prompts,) if isinstance(prompts, str) else tuple(prompts)
    seen = views_for(len(prompts), views)
    sides = (size, size) if isinstance(size, int) else size
    request = Request(prompts, seen, tuple(keywords), negative, sides, seed, count, best_of)
    card = model.card if isinstance(model, Model) else ModelCard.read(locate(str(model)))
    judge_name = judge.name if isinstance(judge, Judge) else judge
    chosen = request.settings_on(card, judge_name, preset, settings)
    loaded = model if isinstance(model, Model) else load_model(model)
    return list(fulfil(request, loaded, chosen, judge))


def fulfil(
    request: Request,
    model: Model,
    settings: Settings,
    judge: str | Judge | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Iterator[Anagram]:
    """Yield the pictures as they are finished, a batch at a time."""
    if not isinstance(judge, Judge):
        judge = Judge(judge or model.card.judge, model.device) if judge or request.picks else None
    started = time.perf_counter()
    texts = [model.encode(*prompt) for prompt in request.prompts_with_keywords]
    brief = Brief([request.prompts], request.views, texts, settings, request.size, request.negative)
    width, height = model.size(request.size)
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
        "best_of": request.best_of,
        "judge": judge and judge.name,
        "versions": versions(),
    }
    at_once = max(1, pictures_a_batch(model, request.size) // request.best_of)
    for first in range(0, request.count, at_once):
        numbers = range(first, min(first + at_once, request.count))

        def report(share: float, numbers: range = numbers) -> None:
            progress((numbers.start + share * len(numbers)) / request.count)

        seeds = [request.seed + number for number in numbers]
        paintings = paint(model, brief, seeds, request.best_of, judge, report)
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
