"""Nodes that give one view a weight, a negative prompt or a picture of its own."""

from typing import Any

from comfy_api.latest import io
from node_helpers import conditioning_set_values
from torch import Tensor

from ..anagram_core import settings
from ..anagram_core.errors import AnagramError
from ..anagram_core.method.attention import resize
from ..anagram_core.method.routes import OwnPicture
from .looking import pixels_of
from .sockets import CATEGORY, NEGATIVE, PICTURE, WEIGHT, Conditioning, widget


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
        return _setter("Weight", "Helps a view that loses, or holds back one that wins.", weight)

    @classmethod
    def execute(cls, conditioning: Conditioning, weight: float) -> io.NodeOutput:
        settings.WEIGHT.check("weight", weight)
        return io.NodeOutput(conditioning_set_values(conditioning, {WEIGHT: weight}))


class SetNegative(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _setter(
            "Negative",
            "Gives one view a negative prompt, in place of the sampler's.",
            io.Conditioning.Input("negative", tooltip="What it should not show. Needs cfg over 1."),
        )

    @classmethod
    def execute(cls, conditioning: Conditioning, negative: Conditioning) -> io.NodeOutput:
        return io.NodeOutput(conditioning_set_values(conditioning, {NEGATIVE: negative}))


class SetPicture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _setter(
            "Picture",
            "Holds one view to a picture of your own, which the other views then hide.",
            io.Image.Input("image", tooltip="Any size. Its middle is cropped to fit."),
            widget("strength", settings.STRENGTH, step=0.05, round=0.01),
            io.Mask.Input(
                "transparency", optional=True, tooltip="Load Image's mask. It becomes white."
            ),
        )

    @classmethod
    def execute(
        cls,
        conditioning: Conditioning,
        image: Tensor,
        strength: float,
        transparency: Tensor | None = None,
    ) -> io.NodeOutput:
        settings.STRENGTH.check("strength", strength)
        if len(image) != 1:
            raise AnagramError(
                f"A view is held to one picture, but got {len(image)}. Use Image From Batch."
            )
        pixels = pixels_of(image) / 255
        if transparency is not None:
            clear = resize(transparency.reshape(-1, *transparency.shape[-2:])[:1], image.shape[1:3])
            pixels = pixels + clear * (1 - pixels)
        own = OwnPicture(pixels, strength)
        return io.NodeOutput(conditioning_set_values(conditioning, {PICTURE: own}))
