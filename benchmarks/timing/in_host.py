"""The half of the speed benchmark that runs inside the host's queue, a job for each call."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from comfy import model_management
from safetensors.torch import load_file

from ...nodes import loader
from ...nodes.host import guider
from ...nodes.host.denoiser import HostDenoiser
from ..host_replay import sample_case, sdxl_model

_state: dict[str, Any] = {}


def load(weights: str, names: dict[str, str], inputs: str, unet: dict[str, Any]) -> None:
    stored = load_file(weights)
    model = sdxl_model(unet, {name: stored[stored_as] for name, stored_as in names.items()})
    if model.model.manual_cast_dtype:  # a CPU would compute in fp32: as Model Compute Dtype does
        model.set_model_compute_dtype(model.model_dtype())
    _state.update(model=model, inputs=load_file(inputs))


def run(case: dict[str, Any], preset: str, pictures: int, graphs: bool) -> dict[str, Any]:
    with ExitStack() as changes:
        if _state["model"].load_device.type == "cpu":  # as for the other methods
            changes.enter_context(patch.object(HostDenoiser, "free_memory", lambda _: sys.maxsize))
        if not graphs:
            changes.enter_context(patch.object(guider, "recordings_on", lambda _: None))
        started = time.perf_counter()
        latent = sample_case(_state["model"], case, _state["inputs"], preset, pictures)[-1]
        return {"seconds": (time.perf_counter() - started) / pictures, "latent": latent.tolist()}


def load_as_pocket(folder: str) -> None:
    loader.POCKET = Path(folder)


def share_on_card() -> float:
    """Of the weights of the largest model that the host has loaded."""
    model = max(model_management.loaded_models(), key=lambda each: each.model_size())
    return min(1, model.loaded_size() / model.model_size())
