"""How much memory a gradient takes, and how much is free."""

import torch
from torch import nn

from .cross_attention import cross_attention_layers

LEAN_SHARE = 0.25  # of the memory, when blocks are recomputed
_HEADROOM = 1.2
# Numbers that autograd keeps for each cell and channel: in one transformer block, and in all the
# convolutions together, counted at the UNet's first level.
KEPT_BY_A_BLOCK, _KEPT_BY_CONVOLUTIONS = 22, 90


def bytes_a_cell(unet: nn.Module, dtype: torch.dtype) -> int:
    """About what a backward pass needs for each latent cell of each row, with room to spare."""
    first = next(layer for layer in unet.modules() if isinstance(layer, nn.Conv2d)).out_channels
    # Where a UNet is twice as wide, it has a quarter of the cells.
    blocks = sum(first**2 / layer.to_q.in_features for layer in cross_attention_layers(unet))
    numbers = KEPT_BY_A_BLOCK * blocks + _KEPT_BY_CONVOLUTIONS * first
    return int(_HEADROOM * numbers * dtype.itemsize)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(device.index)
        return min(free, int(allowed) - torch.cuda.memory_reserved(device))
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    import psutil

    return psutil.virtual_memory().available
