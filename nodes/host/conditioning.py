"""Between the host's CONDITIONING and the core's jobs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.models.cross_attention import cross_attention_layers
from ...anagram_core.s2co.conditioning import Conditioning
from ...anagram_core.s2co.job import InitImage, Job, Prompt
from ...anagram_core.s2co.keywords import keyword_flags
from ...anagram_core.settings import Settings
from ...anagram_core.views import View
from ..sockets import (
    EMPTY_PROMPT,
    KEYWORDS,
    NAMED,
    NEGATIVE,
    PICTURE,
    VIEW,
    WEIGHT,
    HostConditioning,
)
from .hooks import is_unet
from .parts import option_of, parts_of, values_of, with_values
from .regions import Entries, main_of

_VECTOR = -1  # stands for a token that has no number, such as a textual inversion


def cond_of(embedding: Tensor, options: dict[str, Any]) -> Conditioning:
    """One conditioning entry as one view's cond."""
    prompts, tokens, _ = embedding.shape
    parts = parts_of(embedding, options)
    marked = [part for part in parts if part.options.get(NAMED)] or parts[:1]
    if KEYWORDS in marked[0].options:
        placed = (
            F.pad(own[KEYWORDS], (at, tokens - at - len(own[KEYWORDS]))) for at, own in marked
        )
        keywords = torch.stack(list(placed)).sum(0)
    else:
        # The stock encoder does not say where the words end. The padding after them sums the
        # prompt up, so take all but the start tokens, where attention rests when it is idle.
        # A start token sees nothing before it, so it is encoded alike in every chunk.
        starts = torch.isclose(embedding[0], embedding[0, :1], 1e-3, 1e-3).all(-1)
        keywords = (~starts).float()
    pooled = options.get("pooled_output")
    cond = Conditioning(embedding, pooled, keywords.expand(prompts, -1))
    return cond.map(lambda tensor: tensor[None].float().cpu())


def conds_of(entries: Entries, device: torch.device) -> dict[Any, Conditioning]:
    """A running guider's entries, by uuid."""
    return {
        entry["uuid"]: cond_of(entry["cross_attn"], entry).map(lambda tensor: tensor.to(device))
        for entry in entries
    }


def main_entry(conditioning: HostConditioning) -> tuple[Tensor, dict[str, Any]]:
    return conditioning[main_of([options for _, options in conditioning])]


def empty_prompt_of(*conditionings: HostConditioning) -> HostConditioning:
    """As Anagram Text Encode encoded it, if that was used."""
    return next((empty for each in conditionings for empty in values_of(each, EMPTY_PROMPT)), [])


def with_negative(
    conditioning: HostConditioning, negative: HostConditioning | None
) -> HostConditioning:
    """Give it the negative that all views share, unless it has one of its own."""
    shares = negative and not option_of(conditioning, NEGATIVE)
    return with_values(conditioning, {NEGATIVE: negative}) if shares else conditioning


def for_any_size(conditioning: HostConditioning, cells: Sequence[int]) -> HostConditioning:
    """With its areas, and its negative's, as shares of a latent of this height and width."""

    def relative(options: dict[str, Any]) -> dict[str, Any]:
        area = options.get("area")
        if not area or area[0] == "percentage":
            return options
        shares = (value / side for value, side in zip(area, [*cells] * 2, strict=True))
        return options | {"area": ("percentage", *shares)}

    scaled = [[text, relative(options)] for text, options in conditioning]
    negative = option_of(conditioning, NEGATIVE)
    return with_values(scaled, {NEGATIVE: for_any_size(negative, cells)}) if negative else scaled


def job_of(
    conditionings: Sequence[HostConditioning],
    settings: Settings,
    size: tuple[int, int],
    seeds: Sequence[int],
    init: InitImage | None = None,
) -> Job:
    prompts = [
        Prompt(
            view_of(each),
            cond_of(*main_entry(each)),
            cond_of(*main_entry(negative)) if (negative := option_of(each, NEGATIVE)) else None,
            option_of(each, WEIGHT, 1.0),
            option_of(each, PICTURE),
        )
        for each in conditionings
    ]
    empty = empty_prompt_of(*conditionings)
    encode_empty = partial(cond_of, *main_entry(empty)) if empty else None
    return Job(prompts, settings, size, seeds, init, encode_empty)


def check_widths(conditionings: Sequence[HostConditioning], model: Any) -> None:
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


def positives_of(guider: Any) -> list[Entries]:
    """In a running guider: a stock one's prompts, or each view's."""
    return [each for name, each in guider.conds.items() if name.startswith(("positive", "prompt_"))]


def view_of(conditioning: HostConditioning) -> View:
    return option_of(conditioning, VIEW, View())


def keywords_of(clip: Any, text: str, keywords: str, length: int) -> Tensor:
    """1 on the keywords and else 0, for each of the embedding's `length` tokens."""

    def flags_under(encoder: str) -> list[bool]:
        def tokenize(other: str) -> list[int]:
            return [token for token in _word_tokens(clip, other)[encoder] if token is not None]

        return keyword_flags(text, keywords, tokens[encoder], tokenize)

    tokens = _word_tokens(clip, text)
    names = list(tokens)
    # SDXL's encoders share their tokens, SD3 puts T5's after CLIP's, and Flux has T5's alone.
    layouts = [names[:1], [names[0], names[-1]]]
    fitting = (each for each in layouts if sum(len(tokens[name]) for name in each) == length)
    flags = [flag for name in next(fitting, names[-1:]) for flag in flags_under(name)]
    # A language model's embedding lacks the start of its chat template.
    return F.pad(torch.tensor(flags, dtype=torch.float32), (length - len(flags), 0))


def _word_tokens(clip: Any, text: str) -> dict[str, list[int | None]]:
    """Each encoder's tokens, with None for start, end and padding, which are in no word."""
    return {
        encoder: [
            (token if isinstance(token, int) else _VECTOR) if word else None
            for chunk in chunks
            for token, _, word in chunk
        ]
        for encoder, chunks in clip.tokenize(text, return_word_ids=True).items()
    }
