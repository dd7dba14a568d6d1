"""The node that makes an anagram larger, in all its views at once."""

from typing import Any

import node_helpers
import torch
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.method.fitting import fitted
from ..anagram_core.settings import SEED
from ..anagram_core.sizes import upscaled_size
from ..anagram_core.upscaling import DENOISE, SCALE, refining
from ..anagram_core.views.step import PIXELS_A_CELL
from .host.codec import HostCodec
from .host.guider import MethodGuider
from .looking import pixels_of
from .runs import run_of
from .sampler import sampled
from .sockets import CATEGORY, VIEW, widget


class Upscale(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramUpscale",
            display_name="Anagram Upscale",
            category=CATEGORY,
            description="Enlarges an anagram and refines all its views together, so none is lost.",
            inputs=[
                io.Model.Input("model", tooltip="The model that made it."),
                io.Latent.Input("latent", tooltip="The Anagram Sampler's: it knows the prompts."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                widget("seed", SEED, control_after_generate=True),
                widget("scale", SCALE, step=0.25, round=0.01),
                widget("denoise", DENOISE, step=0.01),
                io.Image.Input(
                    "picture",
                    optional=True,
                    tooltip="The picture as an upscale model enlarged it, for a sharper start.",
                ),
            ],
            outputs=[io.Latent.Output()],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        latent: dict[str, Any],
        vae: Any,
        seed: int,
        scale: float,
        denoise: float,
        picture: Tensor | None = None,
    ) -> io.NodeOutput:
        run, (rows, columns) = run_of(latent), latent["samples"].shape[-2:]
        size = upscaled_size((columns * PIXELS_A_CELL, rows * PIXELS_A_CELL), scale, run.views)
        prompts = [
            node_helpers.conditioning_set_values(conditioning, {VIEW: view})
            for conditioning, view in zip(run.conditionings, run.views, strict=True)
        ]
        guider = MethodGuider(model, prompts, None, refining(run.settings, denoise), vae)
        if picture is None:
            pictures = run.pictures(latent["samples"], HostCodec(vae))
        else:
            pictures = pixels_of(picture) / 255
        width, height = (side // PIXELS_A_CELL for side in size)
        larger = {"samples": torch.zeros(len(pictures), 1, height, width)}
        if len(latent.get("batch_index", ())) == len(pictures):
            larger["batch_index"] = latent["batch_index"]
        return sampled(guider, larger, seed, cls.hidden.unique_id, fitted(pictures, size))
