"""The half of `replay --comfyui` that runs inside the host's queue."""

from pathlib import Path
from typing import Any

import comfy.latent_formats
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..anagram_core.settings import PRESETS
from ..anagram_core.views import View
from ..nodes.host.conditioning import job_of
from ..nodes.host.folders import host_model
from ..nodes.host.guider import S2COGuider
from ..nodes.sockets import KEYWORDS, VIEW, HostConditioning
from .cases import case_changes, case_keywords, case_noise


def case_conditionings(case: dict[str, Any], prompts: Tensor) -> list[HostConditioning]:
    views, keywords = (View(), View.parse(case["view"])), case_keywords(case, prompts.shape[1])
    return [
        [[prompt[None], {"pooled_output": torch.ones(1, 1280), KEYWORDS: flags, VIEW: view}]]
        for prompt, flags, view in zip(prompts, keywords, views, strict=True)
    ]


def sample_case(model: Any, case: dict[str, Any], inputs: dict[str, Tensor], preset: str) -> Tensor:
    """The latent after each step."""
    settings = PRESETS[preset].changed(**case_changes(case))
    prompts = case_conditionings(case, inputs["prompts"])
    guider = S2COGuider(model, prompts, job_of(prompts, settings, (512, 512), seeds=[0]))
    _, result = guider.paint(seed=0, noise_source=case_noise(inputs))
    return result.latents[:, 0]


def replay(folder: str, unet: dict[str, Any], case: dict[str, Any]) -> None:
    inputs = load_file(Path(folder, "inputs.safetensors"))
    weights = load_file(Path(folder, "unet.safetensors"))
    model = host_model(unet, weights, comfy.latent_formats.SDXL(), "epsilon")
    latents = sample_case(model, case, inputs, "published")
    save_file({"latent": latents.contiguous()}, Path(folder, "result.safetensors"))
