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
from ..sockets import EMPTY_PROMPT, KEYWORDS, NEGATIVE, PICTURE, VIEW, WEIGHT, HostConditioning
from .hooks import is_unet

Entries = list[dict[str, Any]]  # a conditioning as the host's guider has processed it

# Options that hold a conditioning to a part of the picture or of the schedule.
_LIMITS = ("area", "mask", "start_percent", "end_percent", "clip_start_percent", "clip_end_percent")
_VECTOR = -1  # stands for a token that has no number, such as a textual inversion


def cond_of(embedding: Tensor, options: dict[str, Any]) -> Conditioning:
    """One conditioning entry as one view's cond."""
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
    cond = Conditioning(embedding, pooled, keywords.expand(prompts, -1))
    return cond.map(lambda tensor: tensor[None].float().cpu())


def main_entry(conditioning: HostConditioning) -> tuple[Tensor, dict[str, Any]]:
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


def option_of(conditioning: HostConditioning, key: str, default: Any = None) -> Any:
    """Such as its WEIGHT, its own NEGATIVE or its PROMPT."""
    return main_entry(conditioning)[1].get(key, default)


def with_negative(
    conditioning: HostConditioning, negative: HostConditioning | None
) -> HostConditioning:
    """Give it the negative that all views share, unless it has one of its own."""
    shared = {NEGATIVE: negative} if negative else {}
    return [[text, shared | options] for text, options in conditioning]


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
    empty = next(filter(None, (option_of(each, EMPTY_PROMPT) for each in conditionings)), None)
    return Job(prompts, settings, size, seeds, init, empty and partial(cond_of, *main_entry(empty)))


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


def view_of(conditioning: HostConditioning) -> View:
    views = {options[VIEW] for _, options in conditioning if VIEW in options}
    if len(views) > 1:
        raise AnagramError(
            "Prompts with different views were combined into one conditioning. "
            "Connect each view's prompt to a socket of its own on the Anagram Sampler or Guider."
        )
    return views.pop() if views else View()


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
        for encoder, chunks in clip.tokenize(text, return_word_ids=True, any_subject=True).items()
    }
