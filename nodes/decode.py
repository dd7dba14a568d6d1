"""The node that turns the latent into the picture and its views."""

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.views import View
from .host.codec import HostCodec
from .runs import run_of
from .sockets import CATEGORY


class Decode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramDecode",
            display_name="Anagram Decode",
            category=CATEGORY,
            description="Decodes to one picture, of which every view is an exact pixel transform.",
            inputs=[
                io.Latent.Input("latent", tooltip="From the Anagram Sampler, Guider or Upscale."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                io.Boolean.Input(
                    "finish", default=True, tooltip="Apply the preset's contrast and brightness."
                ),
            ],
            outputs=picture_outputs(),
        )

    @classmethod
    def execute(cls, latent: dict[str, Any], vae: Any, finish: bool) -> io.NodeOutput:
        run = run_of(latent)
        pictures = run.pictures(latent["samples"], HostCodec(vae), finish)
        return io.NodeOutput(*with_views(pictures, run.views))


def picture_outputs() -> list[Any]:
    return [
        io.Image.Output(display_name="picture"),
        io.Image.Output(display_name="views", tooltip="Each picture's views, in order."),
    ]


def with_views(pictures: Tensor, views: Sequence[View]) -> list[Tensor]:
    """(batch, 3, height, width) pictures as the two IMAGE outputs."""
    seen = torch.stack([view(pictures) for view in views], dim=1).flatten(0, 1)
    return [images.movedim(1, -1).contiguous() for images in (pictures, seen)]
