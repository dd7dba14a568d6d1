"""Nodes that say what a view shows: its prompt, weight, negative prompt or picture."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..anagram_core import settings
from ..anagram_core.errors import AnagramError
from ..anagram_core.s2co.conditioning import OwnPicture
from ..anagram_core.s2co.keywords import check_prompt, words_of
from ..anagram_core.views import View
from .host.conditioning import keywords_of
from .host.links import own_pixels
from .host.parts import with_values
from .sockets import (
    CATEGORY,
    EMPTY_PROMPT,
    KEYWORDS,
    NAMED,
    NEGATIVE,
    PICTURE,
    PROMPT,
    VIEW,
    WEIGHT,
    HostConditioning,
    ViewSocket,
    widget,
)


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
                    "Each must be in the prompt. Empty means every word.",
                ),
            ],
            outputs=[io.Conditioning.Output()],
        )

    @classmethod
    def execute(cls, clip: Any, text: str, keywords: str) -> io.NodeOutput:
        check_prompt(text, keywords)
        extras = {PROMPT: text, EMPTY_PROMPT: clip.encode_from_tokens_scheduled(clip.tokenize(""))}
        conditioning = clip.encode_from_tokens_scheduled(clip.tokenize(text), add_dict=extras)
        flags = keywords_of(clip, text, keywords, conditioning[0][0].shape[1])
        return io.NodeOutput(
            with_values(conditioning, {KEYWORDS: flags, NAMED: bool(words_of(keywords))})
        )


def _setter(what: str, description: str, *inputs: Any) -> io.Schema:
    return io.Schema(
        node_id=f"AnagramSet{what}",
        display_name=f"Anagram Set {what}",
        category=CATEGORY,
        description=description,
        inputs=[io.Conditioning.Input("conditioning", tooltip="One view's prompt."), *inputs],
        outputs=[io.Conditioning.Output()],
    )


class SetWeight(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        weight = widget("weight", settings.WEIGHT, step=0.05, round=0.01)
        return _setter("Weight", "Makes one view's subject stronger or weaker.", weight)

    @classmethod
    def execute(cls, conditioning: HostConditioning, weight: float) -> io.NodeOutput:
        settings.WEIGHT.check("weight", weight)
        return io.NodeOutput(with_values(conditioning, {WEIGHT: weight}))


class SetNegative(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _setter(
            "Negative",
            "Gives one view a negative prompt, in place of the sampler's.",
            io.Conditioning.Input("negative", tooltip="What it should not show. Needs cfg over 1."),
        )

    @classmethod
    def execute(cls, conditioning: HostConditioning, negative: HostConditioning) -> io.NodeOutput:
        return io.NodeOutput(with_values(conditioning, {NEGATIVE: negative}))


class SetPicture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _setter(
            "Picture",
            "Makes one view follow a picture of your own, which the other views then hide.",
            io.Image.Input("image", tooltip="Any size. Its middle is cropped to fit."),
            widget("strength", settings.STRENGTH, step=0.05, round=0.01),
            io.Mask.Input(
                "transparency",
                optional=True,
                tooltip="Where it is clear. Unconnected, it is the mask of its Load Image.",
            ),
        )

    @classmethod
    def execute(
        cls,
        conditioning: HostConditioning,
        image: Tensor,
        strength: float,
        transparency: Tensor | None = None,
    ) -> io.NodeOutput:
        settings.STRENGTH.check("strength", strength)
        if len(image) != 1:
            raise AnagramError(
                f"A view can follow one picture, but got {len(image)}. Use Image From Batch."
            )
        own = OwnPicture(own_pixels(image, transparency), strength)
        return io.NodeOutput(with_values(conditioning, {PICTURE: own}))


class SetView(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramSetView",
            display_name="Anagram Set View",
            category=CATEGORY,
            description="Says in which view a prompt appears. Without it, a prompt is upright.",
            inputs=[
                io.Conditioning.Input("conditioning", tooltip="What the view should show."),
                ViewSocket.Input("view", tooltip="How the picture is moved to show it."),
            ],
            outputs=[io.Conditioning.Output()],
        )

    @classmethod
    def execute(cls, conditioning: HostConditioning, view: View) -> io.NodeOutput:
        return io.NodeOutput(with_values(conditioning, {VIEW: view}))
