"""Between the host's CONDITIONING and the core's prompts."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.method.cross_attention import cross_attention_layers
from ...anagram_core.method.routes import Codec, Route, route_for
from ...anagram_core.method.text import Prompts, Text
from ...anagram_core.settings import Settings
from ...anagram_core.views import View
from ..sockets import EMPTY_PROMPT, KEYWORDS, NEGATIVE, PICTURE, VIEW, WEIGHT, Conditioning
from .tap import is_unet

Entries = list[dict[str, Any]]  # a conditioning as the host's guider has processed it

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


def check_widths(conditionings: Sequence[Conditioning], model: Any) -> None:
    network = model.get_model_object("diffusion_model")
    if not is_unet(network):  # each of the others has its own name for its text's width
        return
    wanted = cross_attention_layers(network)[0].to_k.in_features
    negatives = [option_of(conditioning, NEGATIVE, []) for conditioning in conditionings]
    widths = {text.shape[-1] for each in (*conditionings, *negatives) for text, _ in each}
    if wrong := widths - {wanted}:
        raise AnagramError(
            f"A prompt is {min(wrong)} wide, but the model reads {wanted}. "
            "Encode it with the CLIP that came with this model."
        )


def entries_of(guider: Any, view: int) -> tuple[Entries, Entries]:
    """A view's prompt and null in a running guider.

    The host lends a prompt's areas to every other conditioning, but they lie in one view's frame.
    """
    names = f"prompt_{view}", f"null_{view}"
    own = {entry["uuid"] for name in names for entry in guider.original_conds[name]}
    prompt, null = ([each for each in guider.conds[name] if each["uuid"] in own] for name in names)
    return prompt, null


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
            "Connect each view's prompt to a socket of its own on the Anagram Sampler or Guider."
        )
    return views.pop() if views else View()
