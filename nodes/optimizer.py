"""Nodes that set the optimizer and show what it did."""

from typing import Any

import numpy as np
import torch
from comfy_api.latest import io

from ..anagram_core.options import options_of
from ..anagram_core.settings import Optimizer
from ..anagram_core.showing.plots import loss_plot
from .runs import run_of
from .sockets import CATEGORY, OptimizerSocket, advanced, widget

_OFTEN_SET = ("iterations", "optimized_steps", "null_rate", "latent_rate", "percentile")


class OptimizerNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        widgets = [widget(name, option) for name, option in options_of(Optimizer)]
        return io.Schema(
            node_id="AnagramOptimizer",
            display_name="Anagram Optimizer (DCT-VLC)",
            category=CATEGORY,
            description="Replaces the preset's structure and semantic optimization. "
            "The defaults are the published ones, for SDXL-Turbo.",
            inputs=[each if each.id in _OFTEN_SET else advanced(each) for each in widgets],
            outputs=[OptimizerSocket.Output(display_name="optimizer")],
        )

    @classmethod
    def execute(cls, **options: Any) -> io.NodeOutput:
        return io.NodeOutput(Optimizer(**options))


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
        losses = run_of(latent).losses
        pictures = max((values.shape[-1] for values in losses.values()), default=1)
        plots = [
            loss_plot({step: values[..., picture] for step, values in losses.items()})
            for picture in range(pictures)
        ]
        return io.NodeOutput(torch.from_numpy(np.stack([np.asarray(plot) for plot in plots])) / 255)
