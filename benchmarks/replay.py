"""Run the product's `published` path on a parity case, and save the latent after each step.

python -m benchmarks.replay CASE.json OUT.safetensors [--comfyui]
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from anagram_core.models.unet import UNetDenoiser
from anagram_core.s2co.conditioning import Conditioning
from anagram_core.s2co.job import Job, Prompt
from anagram_core.s2co.pipeline import paint
from anagram_core.settings import PRESETS, Settings
from anagram_core.views import View

from .cases import case_changes, case_keywords, case_noise
from .host import Host, HostError, running_host
from .parity.fixtures import case_inputs, small_unet

SDXL_SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


def sample_case(
    denoiser: UNetDenoiser, case: dict[str, Any], inputs: dict[str, Tensor], preset: Settings
) -> Tensor:
    """The latent after each step."""
    keywords = case_keywords(case, inputs["prompts"].shape[1])
    conds = [
        Conditioning(embedding, torch.ones(1280), flags).map(lambda tensor: tensor[None, None])
        for embedding, flags in zip(inputs["prompts"].cpu(), keywords, strict=True)
    ]
    prompts = [Prompt(View(), conds[0]), Prompt(View.parse(case["view"]), conds[1])]
    job = Job(prompts, preset.changed(**case_changes(case)), (512, 512), seeds=[0])
    (result,) = paint(job, denoiser, None, noise_source=case_noise(inputs))
    return result.latents[:, 0]


def replay(case: dict[str, Any], unet: Any) -> Tensor:
    denoiser = UNetDenoiser(unet, SDXL_SCHEDULE)
    return sample_case(denoiser, case, case_inputs(case["name"]), PRESETS["published"])


def replay_in_host(case: dict[str, Any], unet: Any, host: Host) -> Tensor:
    save_file(unet.state_dict(), host.base / "unet.safetensors")
    save_file(case_inputs(case["name"]), host.base / "inputs.safetensors")
    host.call("benchmarks.host_replay:replay", folder=str(host.base), unet=unet.config, case=case)
    return load_file(host.base / "result.safetensors")["latent"].clone()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--comfyui", action="store_true", help="in the real queue, on its UNet")
    parsed = parser.parse_args()
    case = json.loads(parsed.case.read_bytes())
    if parsed.comfyui:
        with running_host() as host:
            latents = replay_in_host(case, small_unet(), host)
    else:
        latents = replay(case, small_unet())
    save_file({"latent": latents.contiguous()}, parsed.out)


if __name__ == "__main__":
    try:
        main()
    except HostError as error:
        sys.exit(str(error))
