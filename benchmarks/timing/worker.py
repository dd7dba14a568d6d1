"""One method of the speed benchmark, in a process of its own."""

import ctypes
import platform
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil
import torch
from diffusers import UNet2DConditionModel
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from anagram_core.models.unet import UNetDenoiser
from anagram_core.settings import PRESETS

from ..parity import recipe
from ..parity.fixtures import FULL_SDXL, SMALL_SDXL, case_inputs
from ..replay import SDXL_SCHEDULE, sample_case
from .setup import Setup

_SLIGHT_SDXL = SMALL_SDXL | {
    "block_out_channels": (32, 64, 64),
    "attention_head_dim": (1, 1, 1),
    "layers_per_block": 1,
    "transformer_layers_per_block": (1, 1, 1),
}
_GIB = 2**30
_state: dict[str, Any] = {}


def empty_unet(setup: Setup) -> Any:
    with torch.device("meta"):
        unet = UNet2DConditionModel(**(_SLIGHT_SDXL if setup.small else FULL_SDXL))
    return unet.eval().requires_grad_(False)


def write_weights(setup: Setup) -> None:
    """Scaled like the parity fixtures. All methods map this one file, and so share its memory."""
    generator = torch.Generator(setup.device).manual_seed(0)
    weights = {}
    for name, shape in empty_unet(setup).state_dict().items():
        if setup.stored_as(name) != name:
            continue
        weight = torch.randn(shape.shape, generator=generator, device=setup.device)
        if weight.ndim > 1:
            weight /= weight[0].numel() ** 0.5
        else:
            weight = weight * 0.05 + name.endswith("weight")
        weights[name] = weight.to("cpu", setup.torch_dtype)
    save_file(weights, setup.weights)


def count_tflop(setup: Setup, method: str) -> float:
    with _Optimistic(), FlopCounterMode(display=False) as counter:
        _runner(setup, method, empty_unet(setup))()
    return counter.get_total_flops() / 1e12


def load(setup: Setup, method: str) -> None:
    unet = empty_unet(setup)
    stored = load_file(setup.weights, setup.device)
    unet.load_state_dict({n: stored[setup.stored_as(n)] for n in unet.state_dict()}, assign=True)
    for weight in unet.parameters():
        weight.sum()  # a mapped file is not in memory until it is read
    _state.update(run=_runner(setup, method, unet), device=unet.device)
    _state["weights"] = _memory(unet.device)[0]


def run() -> dict[str, Any]:
    started = time.perf_counter()
    latent = _state["run"]().float().cpu()
    seconds = time.perf_counter() - started
    peak = _memory(_state["device"])[1] - _state["weights"]
    if platform.libc_ver()[0] == "glibc":  # which would keep gigabytes from the next method's turn
        ctypes.CDLL(None).malloc_trim(0)
    return {"seconds": seconds, "peak_gib": peak / _GIB, "latent": latent}


def _runner(setup: Setup, method: str, unet: Any) -> Callable[[], Tensor]:
    inputs = case_inputs("speed")
    if method == "baseline":
        given = {name: tensor.to(unet.device, unet.dtype) for name, tensor in inputs.items()}
        settings = recipe.Settings(**setup.case_for(method))
        return lambda: recipe.sample(unet, **given, s=settings)["latent"][-1]
    preset, _, lean = method.partition("_")
    denoiser: Any = UNetDenoiser(unet, SDXL_SCHEDULE)
    # Methods share the machine, so each is told how much is free: nothing, or plenty.
    denoiser.free_memory = lambda: 0 if lean else sys.maxsize
    return lambda: sample_case(denoiser, setup.case_for(method), inputs, PRESETS[preset])[-1]


def _memory(device: torch.device) -> tuple[int, int]:
    """Bytes held now, and at most so far. On a GPU that is all that the allocator has taken."""
    if device.type == "cuda":
        return torch.cuda.memory_reserved(device), torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return psutil.Process().memory_info().rss, peak


class _Optimistic(TorchDispatchMode):
    """Operations are counted on tensors that hold no values, so every check of one passes."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return True
        return func(*args, **(kwargs or {}))
