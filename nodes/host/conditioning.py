"""Between the host's CONDITIONING and the core's prompts."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.routes import Codec, Route, route_for
from ...anagram_core.settings import Settings
from ...anagram_core.text import Prompts, Text
from ...anagram_core.views import View
from ..sockets import EMPTY_PROMPT, KEYWORDS, NEGATIVE, PICTURE, VIEW, WEIGHT, Conditioning

# Options that hold a conditioning to a part of the picture or of the schedule.
_LIMITS = ("area", "mask", "start_percent", "end_percent", "clip_start_percent", "clip_end_percent")


def text_of(embedding: Tensor, options: dict[str, Any]) -> Text:
    """One conditioning entry as one view's text."""
    prompts, tokens, _ = embedding.shape
    if KEYWORDS in options:
        marked = options[KEYWORDS][:tokens]
        # Conditioning (Concat) appends tokens and keeps the first prompt's options.
        keywords = torch.cat([marked, marked.new_zeros(tokens - len(marked))])
    else:
        # The stock encoder does not say where the words end. The padding after them sums the
        # prompt up, so take all but the start tokens, where attention rests when it is idle.
        # A start token sees nothing before it, so it is encoded alike in every chunk.
        starts = torch.isclose(embedding[0], embedding[0, :1], 1e-3, 1e-3).all(-1)
        keywords = (~starts).float()
    pooled = options.get("pooled_output")
    text = Text(embedding, pooled, keywords.expand(prompts, -1))
    return text.map(lambda tensor: tensor[None].float().cpu())


def main_entry(conditioning: Conditioning) -> tuple[Tensor, dict[str, Any]]:
    """The entry that covers the whole picture at every step, and so speaks for the view."""
    for embedding, options in conditioning:
        if is_unlimited(options):
            return embedding, options
    raise AnagramError(
        "A prompt is limited to an area, a mask or a range of steps, so part of its view has no "
        "prompt. Combine it with a conditioning that has no such limit."
    )


def is_unlimited(options: dict[str, Any]) -> bool:
    return not any(limit in options for limit in _LIMITS)


def option_of(conditioning: Conditioning, key: str, default: Any = None) -> Any:
    """Such as its WEIGHT, its own NEGATIVE or its WORDING."""
    return main_entry(conditioning)[1].get(key, default)


def with_negative(conditioning: Conditioning, negative: Conditioning | None) -> Conditioning:
    """Give it the negative that all views share, unless it has one of its own."""
    shared = {NEGATIVE: negative} if negative else {}
    return [[text, shared | options] for text, options in conditioning]


def prompts_of(conditionings: Sequence[Conditioning], settings: Settings) -> Prompts:
    negatives = [option_of(conditioning, NEGATIVE) for conditioning in conditionings]
    if any(negatives):
        settings.check_negative()
    if settings.null == "empty_prompt" and not all(negatives):
        empty = next(filter(None, (option_of(c, EMPTY_PROMPT) for c in conditionings)), None)
        if empty is None:
            raise AnagramError(
                "This preset starts from the empty prompt's embedding. Use Anagram Text Encode, "
                "or connect an empty prompt to the sampler's negative."
            )
        negatives = [negative or empty for negative in negatives]
    return Prompts.assemble(
        [text_of(*main_entry(conditioning)) for conditioning in conditionings],
        [text_of(*main_entry(negative)) if negative else None for negative in negatives],
        settings,
    )


def route_of(
    conditionings: Sequence[Conditioning],
    size: tuple[int, int],
    codec: Codec | None,
    settings: Settings,
) -> Route:
    return route_for(
        [view_of(conditioning) for conditioning in conditionings],
        [option_of(conditioning, WEIGHT, 1.0) for conditioning in conditionings],
        size,
        codec,
        settings,
        [option_of(conditioning, PICTURE) for conditioning in conditionings],
    )


def view_of(conditioning: Conditioning) -> View:
    views = {options[VIEW] for _, options in conditioning if VIEW in options}
    if len(views) > 1:
        raise AnagramError(
            "Prompts with different views were combined into one conditioning. "
            "Connect each view's prompt to a socket of its own on the Anagram Sampler."
        )
    return views.pop() if views else View()
