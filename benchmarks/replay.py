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

from anagram_core.backends.unet import UNetDenoiser, sigmas_of
from anagram_core.method.noise import trailing_sigmas
from anagram_core.method.routes import route_for
from anagram_core.method.sampler import Samples, sample
from anagram_core.method.text import Prompts, Text
from anagram_core.settings import PRESETS, Settings
from anagram_core.views import View

from .cases import case_changes, case_keywords, case_noise
from .host import Host, HostError, running_host
from .parity.fixtures import case_inputs, small_unet

SDXL_SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


def sample_case(
    denoiser: UNetDenoiser, case: dict[str, Any], inputs: dict[str, Tensor], preset: Settings
) -> Samples:
    settings = preset.changed(**case_changes(case))
    keywords = case_keywords(case, inputs["prompts"].shape[1])
    texts = [
        Text(embedding, torch.ones(1280), flags).map(lambda tensor: tensor[None, None])
        for embedding, flags in zip(inputs["prompts"].cpu(), keywords, strict=True)
    ]
    prompts = Prompts.assemble(texts, [None, None], settings).to(denoiser.device)
    route = route_for([View(), View.parse(case["view"])], (), (512, 512), None, settings)
    sigmas = trailing_sigmas(denoiser.training_sigmas, settings)
    noise = case_noise(inputs, denoiser.device)
    return sample(denoiser, prompts, route, sigmas, noise)


def replay(case: dict[str, Any], unet: Any) -> Tensor:
    denoiser = UNetDenoiser(unet, sigmas_of(SDXL_SCHEDULE))
    samples = sample_case(denoiser, case, case_inputs(case["name"]), PRESETS["published"])
    return samples.latents[:, 0]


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
