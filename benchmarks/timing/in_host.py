"""The half of the speed benchmark that runs inside the host's queue."""

import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import comfy.latent_formats
from safetensors.torch import load_file

from ...nodes import loader
from ...nodes.host.denoiser import HostDenoiser
from ...nodes.host.folders import host_model
from ..host_replay import sample_case


@patch.object(HostDenoiser, "free_memory", lambda _: sys.maxsize)  # as for the other methods
def time_presets(
    weights: str,
    names: dict[str, str],
    inputs: str,
    unet: dict[str, Any],
    cases: dict[str, dict[str, Any]],
    runs: int,
) -> dict[str, list[dict[str, Any]]]:
    stored = load_file(weights)
    by_name = {name: stored[stored_as] for name, stored_as in names.items()}
    model = host_model(unet, by_name, comfy.latent_formats.SDXL(), "epsilon")
    if model.model.manual_cast_dtype:  # a CPU would compute in fp32: as Model Compute Dtype does
        model.set_model_compute_dtype(model.model_dtype())
    given = load_file(inputs)
    found: dict[str, list[dict[str, Any]]] = {preset: [] for preset in cases}
    for _ in range(runs):
        for preset, case in cases.items():
            started = time.perf_counter()
            latent = sample_case(model, case, given, preset)[-1]
            seconds = time.perf_counter() - started
            found[preset].append({"seconds": seconds, "latent": latent.tolist()})
    return found


def load_as_pocket(folder: str) -> None:
    loader.POCKET = Path(folder)
