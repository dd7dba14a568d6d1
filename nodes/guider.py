"""The node that brings the views to Sampler Custom Advanced."""

from typing import Any

from comfy_api.latest import io

from ..anagram_core.options import options_of
from ..anagram_core.settings import PRESETS, Settings
from .host.conditioning import with_negative
from .host.fusing import FusingGuider
from .sockets import (
    CATEGORY,
    Conditioning,
    advanced,
    negative_input,
    prompt_input,
    prompts_among,
    vae_input,
    widget,
)


class Guider(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        limits = dict(options_of(Settings))
        return io.Schema(
            node_id="AnagramGuider",
            display_name="Anagram Guider",
            category=CATEGORY,
            description="Fuses up to four views under any sampler and schedule, on any model: "
            "SD3, Flux and Qwen-Image too. Connect it to Sampler Custom Advanced.",
            inputs=[
                io.Model.Input("model", tooltip="Any model that draws pictures."),
                prompt_input(1),
                widget("cfg", limits["cfg"], default=1.0, step=0.05),
                widget("fusion", limits["fusion"], default="mean"),
                advanced(widget("route", limits["route"])),
                advanced(widget("detail", limits["detail"], step=0.05)),
                *(prompt_input(number, optional=True) for number in (2, 3, 4)),
                negative_input(),
                vae_input(),
            ],
            outputs=[io.Guider.Output()],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        cfg: float,
        fusion: str,
        route: str,
        detail: float,
        negative: Conditioning | None = None,
        vae: Any = None,
        **prompts: Conditioning,
    ) -> io.NodeOutput:
        options = {"cfg": cfg, "fusion": fusion, "route": route, "detail": detail}
        settings = PRESETS["average"].changed(
            **options, null="empty_prompt" if cfg > 1 else "zeros"
        )
        conditionings = [with_negative(prompt, negative) for prompt in prompts_among(prompts)]
        return io.NodeOutput(FusingGuider(model, conditionings, settings, vae))
