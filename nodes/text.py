"""The node that encodes a prompt and marks its keywords."""

from typing import Any

import node_helpers
from comfy_api.latest import io

from ..anagram_core.keywords import check_prompt
from .host.tokens import keywords_of
from .sockets import CATEGORY, EMPTY_PROMPT, KEYWORDS, WORDING, card_of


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
        extras = {WORDING: text, EMPTY_PROMPT: clip.encode_from_tokens_scheduled(clip.tokenize(""))}
        conditioning = clip.encode_from_tokens_scheduled(clip.tokenize(text), add_dict=extras)
        flags = keywords_of(clip, text, keywords, conditioning[0][0].shape[1])
        return io.NodeOutput(node_helpers.conditioning_set_values(conditioning, {KEYWORDS: flags}))
