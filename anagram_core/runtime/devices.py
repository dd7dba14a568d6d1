"""Choosing where to compute."""

import torch

from ..errors import AnagramError


def choose_device(name: str | None) -> torch.device:
    """The named device, or the fastest that there is."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name is not None and name not in present and f"{name}:0" not in present:
        raise AnagramError(f"There is no device {name!r} here. Use one of: {', '.join(present)}.")
    return torch.device(name or present[0])


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} threads" if device.type == "cpu" else device.type
