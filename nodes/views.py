"""Nodes that make a view, attach it to a prompt, and apply it."""

from typing import Any

import node_helpers
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.views import VIEWS, View
from .sockets import CATEGORY, RUN, VIEW, Conditioning, ViewSocket


class ViewNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramView",
            display_name="Anagram View",
            category=CATEGORY,
            description="A way of looking at the picture: flipped or turned.",
            inputs=[
                io.Combo.Input(
                    "kind",
                    options=list(VIEWS),
                    default="flip_vertical",
                    tooltip="What is done to the picture. Turns are clockwise. Quarter turns and "
                    "diagonal flips need a square picture.",
                ),
                ViewSocket.Input("after", optional=True, tooltip="A view that is applied first."),
            ],
            outputs=[ViewSocket.Output(display_name="view")],
        )

    @classmethod
    def execute(cls, kind: str, after: View | None = None) -> io.NodeOutput:
        return io.NodeOutput((after or View()).then(View.parse(kind)))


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
    def execute(cls, conditioning: Conditioning, view: View) -> io.NodeOutput:
        return io.NodeOutput(node_helpers.conditioning_set_values(conditioning, {VIEW: view}))


class ApplyView(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramApplyView",
            display_name="Anagram Apply View",
            category=CATEGORY,
            description="Flips or turns an image, a latent or a mask, exactly.",
            inputs=[
                ViewSocket.Input("view", tooltip="The view to apply."),
                io.Boolean.Input("inverse", default=False, tooltip="Undo the view instead."),
                io.Image.Input("image", optional=True, tooltip="An image to move."),
                io.Latent.Input("latent", optional=True, tooltip="A latent to move."),
                io.Mask.Input("mask", optional=True, tooltip="A mask to move."),
            ],
            outputs=[io.Image.Output(), io.Latent.Output(), io.Mask.Output()],
        )

    @classmethod
    def execute(
        cls,
        view: View,
        inverse: bool,
        image: Tensor | None = None,
        latent: dict[str, Any] | None = None,
        mask: Tensor | None = None,
    ) -> io.NodeOutput:
        if image is None and latent is None and mask is None:
            raise AnagramError("There is nothing to move. Connect an image, a latent or a mask.")
        move = view.inverse if inverse else view
        return io.NodeOutput(
            None if image is None else move(image.movedim(-1, 1)).movedim(1, -1).contiguous(),
            None if latent is None else _moved_latent(latent, move),
            None if mask is None else move(mask).contiguous(),
        )


def _moved_latent(latent: dict[str, Any], move: View) -> dict[str, Any]:
    grids = latent.keys() & {"samples", "noise_mask"}
    moved = latent | {key: move(latent[key]).contiguous() for key in grids}
    if RUN in latent:
        moved[RUN] = latent[RUN].after(move)
    return moved
