"""Nodes that attach a view to a prompt, and apply it."""

from typing import Any

import node_helpers
import torch
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.views import View
from ..anagram_core.views.step import PIXELS_A_CELL
from .runs import RUN, found_run
from .sockets import CATEGORY, VIEW, Conditioning, ViewSocket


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
            description="Shows an image as a view does, or moves a latent or a mask.",
            inputs=[
                ViewSocket.Input("view", tooltip="The view to apply."),
                io.Boolean.Input(
                    "inverse",
                    default=False,
                    tooltip="Undo the view instead, but for a hybrid's blur or grey.",
                ),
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
        carry = view.carry_back if inverse else view.carry
        return io.NodeOutput(
            None if image is None else _moved_image(image, view, inverse),
            None if latent is None else _moved_latent(latent, view, inverse),
            None if mask is None else carry(mask).contiguous(),
        )


def _moved_image(image: Tensor, view: View, inverse: bool) -> Tensor:
    see, carry = (view.back, view.carry_back) if inverse else (view, view.carry)
    planes = image.movedim(-1, 1)
    moved = see(planes[:, :3])
    if planes.shape[1] > 3:  # alpha moves, but is not negated or blurred
        moved = torch.cat([moved, carry(planes[:, 3:])], 1)
    return moved.movedim(1, -1).contiguous()


def _moved_latent(latent: dict[str, Any], view: View, inverse: bool) -> dict[str, Any]:
    if not view.only_moves:
        raise AnagramError(
            f"The view {view.label} changes colours, which a latent does not hold. "
            "Decode it, and connect the image."
        )
    carry = view.carry_back if inverse else view.carry
    grids = latent.keys() & {"samples", "noise_mask"}
    moved = latent | {key: carry(latent[key]).contiguous() for key in grids}
    height, width = latent["samples"].shape[-2:]
    moved.pop(RUN, None)
    run = found_run(latent)
    if run and view.keeps_grid(width * PIXELS_A_CELL, height * PIXELS_A_CELL):
        moved[RUN] = run.after(view.inverse if inverse else view)
    return moved
