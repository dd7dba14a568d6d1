"""The node that encodes a prompt and marks its keywords."""

from typing import Any

import torch
from comfy_api.latest import io

from ..anagram_core.keywords import check_prompt, keyword_flags
from .sockets import CATEGORY, EMPTY_PROMPT, KEYWORDS, WORDING, card_of

_TEXTUAL_INVERSION = -1  # stands for a token that is a vector, so has no number


class TextEncode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramTextEncode",
            display_name="Anagram Text Encode",
            category=CATEGORY,
            description="Encodes one view's prompt, and marks the words that name its subject.",
            inputs=[
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                io.String.Input(
                    "text",
                    multiline=True,
                    dynamic_prompts=True,
                    tooltip="What the view should show. (word:1.2) weights work as usual.",
                ),
                io.String.Input(
                    "keywords",
                    default="",
                    tooltip="Words of the prompt that name the subject, separated by commas. "
                    "Empty means every word.",
                ),
            ],
            outputs=[io.Conditioning.Output()],
        )

    @classmethod
    def execute(cls, clip: Any, text: str, keywords: str) -> io.NodeOutput:
        check_prompt(text, keywords)
        card_of(clip.patcher).check_subject(text)
        tokens = clip.tokenize(text)

        def tokenize(keyword: str) -> list[int]:
            return [token for token in _word_tokens(clip, keyword) if token is not None]

        flags = keyword_flags(text, keywords, _word_tokens(clip, text), tokenize)
        extras = {
            KEYWORDS: torch.tensor(flags, dtype=torch.float32),
            WORDING: text,
            EMPTY_PROMPT: clip.encode_from_tokens_scheduled(clip.tokenize("")),
        }
        return io.NodeOutput(clip.encode_from_tokens_scheduled(tokens, add_dict=extras))


def _word_tokens(clip: Any, text: str) -> list[int | None]:
    """The tokens of all chunks, with None for start, end and padding, which are in no word."""
    # SDXL's two encoders share a vocabulary, so either one's positions serve.
    chunks = next(iter(clip.tokenize(text, return_word_ids=True, any_subject=True).values()))
    return [
        (token if isinstance(token, int) else _TEXTUAL_INVERSION) if word else None
        for chunk in chunks
        for token, _, word in chunk
    ]
