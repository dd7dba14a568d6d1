"""Whether views can make one anagram together."""

from collections.abc import Sequence

from ..errors import AnagramError
from .view import View

MAX_VIEWS = 4


def check_count(views: int) -> None:
    if not 2 <= views <= MAX_VIEWS:
        raise AnagramError(
            f"An anagram needs 2 to {MAX_VIEWS} prompts, each with its view, but got {views}."
        )


def check_views(views: Sequence[View]) -> None:
    check_count(len(views))
    for later, view in enumerate(views):
        if (first := views.index(view)) != later:
            raise AnagramError(
                f"Prompts {first + 1} and {later + 1} have the same view, {view.label}. "
                "Give each prompt a view of its own."
            )


def check_fit(views: Sequence[View], width: int, height: int) -> None:
    for view in views:
        for step in view.steps:
            step.check_fit(width, height)
