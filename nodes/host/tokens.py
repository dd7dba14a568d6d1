"""Where a prompt's keywords are in the embedding that a CLIP makes of it."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...anagram_core.keywords import keyword_flags

_VECTOR = -1  # stands for a token that has no number, such as a textual inversion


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
