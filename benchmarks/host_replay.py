"""The half of `replay --comfyui` that runs inside the host's queue."""

from pathlib import Path
from typing import Any

import comfy.latent_formats
import comfy.model_patcher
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


def sdxl_model(unet: dict[str, Any], weights: dict[str, Tensor]) -> Any:
    """In the patcher of the host's own loaders, which uses dynamic VRAM wherever that is on."""
    model = host_model(unet, weights, comfy.latent_formats.SDXL(), "epsilon")
    patcher = getattr(comfy.model_patcher, "CoreModelPatcher", type(model))
    return patcher(model.model, model.load_device, model.offload_device)


def sample_case(
    model: Any, case: dict[str, Any], inputs: dict[str, Tensor], preset: str, pictures: int = 1
) -> Tensor:
    """The latent after each step."""
    settings = PRESETS[preset].changed(**case_changes(case))
    prompts = case_conditionings(case, inputs["prompts"])
    guider = S2COGuider(model, prompts, job_of(prompts, settings, (512, 512), [0] * pictures))
    _, result = guider.paint(seed=0, noise_source=case_noise(inputs))
    return result.latents[:, 0, :1]


def replay(folder: str, unet: dict[str, Any], case: dict[str, Any]) -> None:
    inputs = load_file(Path(folder, "inputs.safetensors"))
    weights = load_file(Path(folder, "unet.safetensors"))
    latents = sample_case(sdxl_model(unet, weights), case, inputs, "published")
    save_file({"latent": latents.contiguous()}, Path(folder, "result.safetensors"))
