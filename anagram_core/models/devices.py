"""Choosing where to compute, and in which precision."""

import shutil
import warnings

import psutil
lazy import torch

from ..errors import AnagramError, is_out_of_memory
from ..options import Option

DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")  # the last is Arm's
_GET_TORCH = (
    "Take the pip command for your card and driver from https://pytorch.org/get-started, and run "
    "it as: python run.py pip install --force-reinstall ..."
)


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or the fastest that works. It warns if that leaves a GPU unused."""
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    others = ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name is not None:
        name = str(name)
        if name.startswith("cuda") and (fault := _cuda_fault(name, cards)):
            raise AnagramError(f"The device {name} cannot be used. {fault}")
        if name not in ("cuda", *cards, *others):
            raise AnagramError(
                f"There is no device {name!r} here. Use one of: {', '.join(cards + others)}."
            )
        return torch.device("cuda:0" if name == "cuda" else name)
    if working := next((card for card in cards if not _cuda_fault(card, cards)), None):
        return torch.device(working)
    if cards or shutil.which("nvidia-smi"):
        warnings.warn(f"The GPU is not used. {_cuda_fault('cuda', cards)}", stacklevel=2)
    return torch.device(others[0])


def _cuda_fault(name: str, cards: list[str]) -> str | None:
    """Why a card does not work, and the cure. torch counts cards that it cannot run on."""
    if not torch.backends.cuda.is_built():
        return f"This build of torch has no CUDA, like the default one for Windows. {_GET_TORCH}"
    if not cards:
        return "torch finds no graphics card. Check its driver, and CUDA_VISIBLE_DEVICES."
    if not torch.cuda.is_available():
        return (
            f"The driver is too old for this torch, which needs CUDA {torch.version.cuda}. Update "
            f"the driver, or install torch for an older CUDA. {_GET_TORCH}"
        )
    if name not in ("cuda", *cards):
        return f"Use one of: {', '.join(cards)}."
    try:
        torch.ones(1, device=name).add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        if is_out_of_memory(error):
            return f"Its memory is full ({cause}). Close the programs that use it."
        return f"This build of torch cannot run on the card ({cause}). {_GET_TORCH}"
    return None


def choose_dtype(name: str | torch.dtype | None, device: torch.device, large: bool) -> str:
    """The named precision, or the fastest. On a CPU, a small model gains too little from bf16."""
    if name is not None:
        name = next((key for key in DTYPES if name == getattr(torch, DTYPES[key])), str(name))
        Option("", "", choices=tuple(DTYPES)).check("dtype", name)
        return name
    if device.type != "cpu":
        return "fp16"
    capabilities = torch.cpu.get_capabilities()
    # Without oneDNN, as on a Mac, torch does not use the instructions.
    fast = torch.backends.mkldnn.is_available() and any(map(capabilities.get, _BF16_INSTRUCTIONS))
    return "bf16" if large and fast else "fp32"


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} threads" if device.type == "cpu" else device.type


def free_bytes(device: torch.device, reclaimable: bool = False) -> int:
    """With `reclaimable`, also what torch holds in reserve, as it does for CUDA graphs."""
    if device.type == "cuda":
        if not reclaimable:
            torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(device.index)
        reserved = torch.cuda.memory_reserved(device)
        taken = torch.cuda.memory_allocated(device) if reclaimable else reserved
        return min(free + reserved, int(allowed)) - taken
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return psutil.virtual_memory().available


def channels_last(x: torch.Tensor) -> torch.Tensor:
    """On a CPU, this layout spares each convolution two copies."""
    return x.contiguous(memory_format=torch.channels_last) if x.is_cpu else x
