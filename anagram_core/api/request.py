"""What a user asks for, checked before any model is loaded."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import AnagramError
from ..io.images import Source, opened, read_mask
from ..models.card import ModelCard, check_judge
from ..s2co.keywords import check_prompt
from ..s2co.rules import check_size, settings_for, upscaled_size
from ..settings import BEST_OF, COUNT, SCALE, SEED, STRENGTH, UPSCALE_DENOISE, WEIGHT, Settings
from ..views import VIEWS, View, check_count, check_views

FILES = ("picture", "start", "mask")
_QUARTER_TURNS = ["rotate_90", "rotate_180", "rotate_270"]
# <lora:name:1> and (word:1.3), but not a time or a ratio such as (16:9).
_MARKUP = re.compile(r"<\w+:[^<>]*>|(?:(?<!\d):\s*-?\d+|:\s*-?\d*\.\d+)\s*\)")


def check_plain(prompt: str) -> None:
    """Other programs' markup would be encoded as words."""
    if markup := _MARKUP.search(prompt):
        raise AnagramError(
            f"{markup[0]!r} in the prompt {prompt!r} would be read as plain words. LoRAs and the "
            "weights of words work in ComfyUI only. Take it out; --weight weighs a whole view."
        )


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


@dataclass(frozen=True)
class Request:
    prompts: tuple[str, ...]
    views: tuple[View, ...]
    keywords: tuple[str, ...] = ()  # for each prompt, separated by commas
    negatives: tuple[str, ...] = ()  # one for all the prompts, or one for each
    weights: tuple[float, ...] = ()
    size: tuple[int, int] | None = None  # width and height; by default, the model's own
    seed: int = 0
    count: int = 1
    best_of: int = 1
    picture: Source | None = None  # the user's own, which one view is held to
    picture_view: int = 1
    strength: float = STRENGTH.default
    start: Source | None = None
    mask: Source | None = None
    upscale: float = 1.0
    upscale_denoise: float = UPSCALE_DENOISE.default
    # Remakes a record of format 1. There all that was clear was white, a mask had a hard edge, and
    # upscaling enlarged what it kept.
    format_1: bool = False

    def __post_init__(self) -> None:
        self._check_counts()
        for prompt, keywords in self.prompts_with_keywords:
            check_prompt(prompt, keywords)
        for negative in filter(str.strip, self.negatives):
            check_prompt(negative)
        for weight in self.weights:
            WEIGHT.check("weight", weight)
        one_of_the_views = replace(COUNT, high=len(self.views))
        limits = {"seed": SEED, "count": COUNT, "best_of": BEST_OF, "strength": STRENGTH}
        limits |= {
            "upscale": SCALE,
            "upscale_denoise": UPSCALE_DENOISE,
            "picture_view": one_of_the_views,
        }
        for name, limit in limits.items():
            limit.check(name, getattr(self, name))
        if self.size:
            self.final_size(self.size)
        if self.mask and not self.start:
            raise AnagramError("A mask says where a starting picture is repainted. Give --start.")
        for source in filter(None, (self.picture, self.start, self.mask)):
            with opened(source):
                pass
        if self.mask and not self.format_1:
            read_mask(self.mask)

    def refuse_idle(self, given: Collection[str]) -> None:
        """Refuse what would do nothing, in the fields that the user gave and no record did."""
        for name, needed, is_there in (
            ("strength", "picture", self.picture),
            ("picture_view", "picture", self.picture),
            ("upscale_denoise", "upscale", self.upscale > 1),
        ):
            if name in given and not is_there:
                raise AnagramError(f"{name} would do nothing by itself. Give --{needed} too.")
        for name in {"prompts", "negatives"}.intersection(given):
            for prompt in getattr(self, name):
                check_plain(prompt)

    def _check_counts(self) -> None:
        negatives = self.negatives if len(self.negatives) > 1 else ()
        for given, what, cure in (
            (
                self.keywords,
                "sets of keywords",
                "one set for each prompt; an empty one means every word",
            ),
            (self.weights, "weights", "one for each prompt"),
            (negatives, "negative prompts", "one for all, or one for each prompt"),
        ):
            if given and len(given) != len(self.prompts):
                raise AnagramError(
                    f"There are {len(self.prompts)} prompts and {len(given)} {what}. Give {cure}."
                )

    def final_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The size after upscaling a picture of this one. Both must suit the views."""
        if len(size) != 2:
            raise AnagramError(f"size must be a number, or a width and a height, not {size}.")
        check_size(size, self.views)
        return upscaled_size(size, self.upscale, self.views)

    def settings_on(
        self, card: ModelCard, judge: str | None, preset: Settings, changes: dict[str, Any]
    ) -> Settings:
        """The settings for a model, once it and the judge are known to suit the request."""
        for number, prompt in enumerate(self.prompts, 1):
            if not (self.picture and number == self.picture_view):
                card.check_subject(prompt)
        if judge or self.picks:
            check_judge(judge or card.judge, self.prompts)
        return settings_for(
            preset,
            changes,
            self.views,
            has_init=bool(self.start),
            has_mask=bool(self.mask),
            has_negative=any(self.negatives),
            has_picture=bool(self.picture),
            upscales=self.upscale > 1,
        )

    def check_drawable(self, card: ModelCard, settings: Settings, given: Collection[str]) -> None:
        """Refuse a size that the user gave and the model cannot draw. A record is remade as is."""
        if self.size and "size" in given:
            card.check_size(self.size, settings.denoise)
        if card.side and self.upscale > 1 and {"upscale", "upscale_denoise"}.intersection(given):
            size = self.final_size(self.size or (card.side, card.side))
            card.check_size(size, self.upscale_denoise)

    @property
    def picks(self) -> bool:
        return self.best_of > 1

    @property
    def prompts_with_keywords(self) -> list[tuple[str, str]]:
        return list(zip(self.prompts, self.keywords or [""] * len(self.prompts), strict=True))
