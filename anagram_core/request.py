"""What a user asks for, checked before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .card import ModelCard, check_judge
from .errors import AnagramError
from .keywords import check_prompt
from .settings import BEST_OF, COUNT, SEED, SIDE, Settings
from .views import VIEWS, View, check_count, check_fit, check_views

_QUARTER_TURNS = ["rotate_90", "rotate_180", "rotate_270"]


def views_for(prompts: int, views: str | View | Sequence[str | View] = ()) -> tuple[View, ...]:
    """One view for each prompt. The first is upright unless all are given."""
    check_count(prompts)
    given = [views] if isinstance(views, str | View) else list(views)
    given = given or (["flip_vertical"] if prompts == 2 else [*_QUARTER_TURNS[: prompts - 1]])
    if len(given) == prompts - 1:
        given.insert(0, VIEWS["identity"])
    if len(given) != prompts:
        raise AnagramError(
            f"There are {prompts} prompts and {len(given)} views. "
            "Give a view for each prompt after the first."
        )
    parsed = tuple(View.parse(view) if isinstance(view, str) else view for view in given)
    check_views(parsed)
    return parsed


def check_size(size: tuple[int, int] | None, views: Sequence[View]) -> None:
    if size is None:
        return
    for name, side in zip(("width", "height"), size, strict=True):
        SIDE.check(name, side)
        if side % 8:
            raise AnagramError(f"The {name} must be a multiple of 8, not {side}.")
    check_fit(views, *size)


@dataclass(frozen=True)
class Request:
    prompts: tuple[str, ...]
    views: tuple[View, ...]
    keywords: tuple[str, ...] = ()  # for each prompt, separated by commas
    negative: str | None = None
    size: tuple[int, int] | None = None  # width and height; by default, the model's own
    seed: int = 0
    count: int = 1
    best_of: int = 1

    def __post_init__(self) -> None:
        if self.keywords and len(self.keywords) != len(self.prompts):
            raise AnagramError(
                f"There are {len(self.prompts)} prompts and {len(self.keywords)} sets of keywords. "
                "Give one set for each prompt; an empty one means every word."
            )
        for prompt, keywords in self.prompts_with_keywords:
            check_prompt(prompt, keywords)
        SEED.check("seed", self.seed)
        COUNT.check("count", self.count)
        BEST_OF.check("best_of", self.best_of)
        check_size(self.size, self.views)

    def settings_on(
        self, card: ModelCard, judge: str | None, preset: str, changes: dict[str, Any]
    ) -> Settings:
        """The settings for a model, once it and the judge are known to suit the request."""
        for prompt in self.prompts:
            card.check_subject(prompt)
        if judge or self.picks:
            check_judge(judge or card.judge, self.prompts)
        settings = card.settings(preset, **changes)
        if self.negative:
            settings.check_negative()
        return settings

    @property
    def picks(self) -> bool:
        return self.best_of > 1

    @property
    def prompts_with_keywords(self) -> list[tuple[str, str]]:
        return list(zip(self.prompts, self.keywords or [""] * len(self.prompts), strict=True))
