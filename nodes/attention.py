"""Nodes that look inside a run: keyword attention, and the losses."""

from typing import Any

import numpy as np
import torch
from comfy_api.latest import io

from ..anagram_core.errors import AnagramError
from ..anagram_core.render.plots import heat_map, loss_plot, normalized
from ..anagram_core.s2co.attention import resize
from ..anagram_core.views import PIXELS_PER_CELL
from .host.capture import captured_maps, capturing
from .host.runs import run_of
from .sockets import CATEGORY


class AttentionCapture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramAttentionCapture",
            display_name="Anagram Attention Capture",
            category=CATEGORY,
            description="Records keyword attention under any sampler, for Anagram Attention Maps. "
            "It does not change the picture.",
            inputs=[io.Model.Input("model", tooltip="SD, SDXL, SD3, Flux or Qwen-Image.")],
            outputs=[io.Model.Output()],
        )

    @classmethod
    def execute(cls, model: Any) -> io.NodeOutput:
        return io.NodeOutput(capturing(model))


class AttentionMaps(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramAttentionMaps",
            display_name="Anagram Attention Maps",
            category=CATEGORY,
            description="Shows the attention map of each prompt's keywords, in its own view.",
            inputs=[
                io.Latent.Input(
                    "latent", tooltip="Straight from a sampler whose model has Attention Capture."
                ),
                io.Int.Input(
                    "step",
                    default=0,
                    min=0,
                    max=10000,
                    tooltip="The sampling step to show, from 1. 0 is the mean of all steps.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="heat_maps"),
                io.Mask.Output(display_name="masks"),
            ],
        )

    @classmethod
    def execute(cls, latent: dict[str, Any], step: int) -> io.NodeOutput:
        steps = captured_maps(latent["samples"])
        if step > len(steps):
            raise AnagramError(f"There is no step {step}. Choose 1 to {len(steps)}, or 0 for all.")
        maps = steps[step - 1] if step else steps.mean(0)
        size = tuple(PIXELS_PER_CELL * side for side in latent["samples"].shape[-2:])
        masks = normalized(resize(maps.transpose(0, 1).flatten(0, 2), size))
        return io.NodeOutput(heat_map(masks), masks)


class LossPlot(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramLossPlot",
            display_name="Anagram Loss Plot",
            category=CATEGORY,
            description="Plots the structure and semantic losses of each picture.",
            inputs=[io.Latent.Input("latent", tooltip="The Anagram Sampler's latent.")],
            outputs=[io.Image.Output(display_name="plot")],
        )

    @classmethod
    def execute(cls, latent: dict[str, Any]) -> io.NodeOutput:
        losses = run_of(latent).result.losses
        pictures = max((values.shape[-1] for values in losses.values()), default=1)
        plots = [
            loss_plot({step: values[..., picture] for step, values in losses.items()})
            for picture in range(pictures)
        ]
        return io.NodeOutput(torch.from_numpy(np.stack([np.asarray(plot) for plot in plots])) / 255)
