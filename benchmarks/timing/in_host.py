"""The half of the speed benchmark that runs inside the host's queue."""

import time
from typing import Any

import comfy.latent_formats
import torch
from safetensors.torch import load_file

from ...anagram_core.method.noise import seeded_noise
from ...anagram_core.settings import PRESETS
from ...nodes.host.folders import host_model
from ...nodes.host.guider import MethodGuider
from ..cases import case_changes
from ..host_replay import case_conditionings


def time_presets(
    weights: str, unet: dict[str, Any], side: int, cases: dict[str, dict[str, Any]], runs: int
) -> dict[str, list[float]]:
    model = host_model(unet, load_file(weights), comfy.latent_formats.SDXL(), "epsilon")
    prompts = torch.randn(2, 77, 2048, generator=torch.Generator().manual_seed(0))
    empty = torch.zeros(1, 4, side, side)
    seconds: dict[str, list[float]] = {preset: [] for preset in cases}
    for _ in range(runs):
        for preset, case in cases.items():
            started = time.perf_counter()
            settings = PRESETS[preset].changed(**case_changes(case))
            guider = MethodGuider(model, case_conditionings(case, prompts), None, settings)
            guider.generate(empty, seeded_noise([0], empty.shape[1:], model.load_device), seed=0)
            seconds[preset].append(time.perf_counter() - started)
    return seconds
