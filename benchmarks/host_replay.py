"""The half of `replay --comfyui` that runs inside the host's queue."""

from pathlib import Path
from typing import Any

import comfy.latent_formats
import torch
from safetensors.torch import load_file, save_file

from ..anagram_core.settings import PRESETS
from ..anagram_core.views import View
from ..nodes.host.folders import host_model
from ..nodes.host.guider import MethodGuider
from ..nodes.sockets import KEYWORDS, VIEW, Conditioning
from .cases import case_changes, case_keywords, case_noise


def case_conditionings(case: dict[str, Any], prompts: torch.Tensor) -> list[Conditioning]:
    views, keywords = (View(), View.parse(case["view"])), case_keywords(case, prompts.shape[1])
    return [
        [[prompt[None], {"pooled_output": torch.ones(1, 1280), KEYWORDS: flags, VIEW: view}]]
        for prompt, flags, view in zip(prompts, keywords, views, strict=True)
    ]


def replay(folder: str, unet: dict[str, Any], case: dict[str, Any]) -> None:
    inputs = load_file(Path(folder, "inputs.safetensors"))
    weights = load_file(Path(folder, "unet.safetensors"))
    model = host_model(unet, weights, comfy.latent_formats.SDXL(), "epsilon")
    settings = PRESETS["published"].changed(**case_changes(case))
    guider = MethodGuider(model, case_conditionings(case, inputs["prompts"]), None, settings)
    noise = case_noise(inputs, model.load_device)
    *_, samples = guider.generate(torch.zeros_like(inputs["latent"]), noise, seed=0)
    save_file(
        {"latent": samples.latents[:, 0].cpu().contiguous()}, Path(folder, "result.safetensors")
    )
