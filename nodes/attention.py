"""Nodes that look inside a run: keyword attention, and the losses."""

from typing import Any

import numpy as np
import torch
from comfy_api.latest import io

from ..anagram_core.errors import AnagramError
from ..anagram_core.render.plots import heat_map, loss_plot, normalized
from ..anagram_core.s2co.attention import resize
from .host.capture import captured_maps, capturing
from .host.runs import runs_of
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
                    "latent", tooltip="From a sampler whose model has Attention Capture."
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
        (rows, columns), pictures = latent["samples"].shape[-2:], []
        for steps, cell in captured_maps(latent["samples"]):
            if step > (last := len(steps)):
                raise AnagramError(f"There is no step {step}. Choose 1 to {last}, or 0 for all.")
            maps = steps[step - 1] if step else steps.mean(0)
            pictures.append(resize(maps[:, 0], (cell * rows, cell * columns)))
        masks = normalized(torch.cat(pictures))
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
        runs = runs_of(latent)
        if any(run.edited for run in runs):
            raise AnagramError(
                "Another node has changed this latent, so it is not known which losses are its "
                "own. Connect the Anagram Sampler's latent."
            )
        plots = [
            loss_plot({step: values[..., picture] for step, values in run.result.losses.items()})
            for run in runs
            for picture in range(len(run.samples))
        ]
        return io.NodeOutput(torch.from_numpy(np.stack([np.asarray(plot) for plot in plots])) / 255)
