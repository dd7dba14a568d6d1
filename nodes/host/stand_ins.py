"""Faster layers for the host's models on a CPU."""

import torch
from comfy.cli_args import args
from comfy.ldm.modules import attention
from comfy.ldm.modules.diffusionmodules.model import normal_attention, pytorch_attention
from torch import nn

from ...anagram_core.runtime.cpu_layers import cpu_layers
from ...anagram_core.runtime.patching import Change
from .refetch import fetches_weights


def stand_ins(model: nn.Module, device: torch.device) -> list[Change]:
    if device.type != "cpu":
        return []
    # By default the host writes out the matrices of attention, which takes four times as long.
    changes: list[Change] = [
        (vars(layer), "optimized_attention", pytorch_attention)
        for layer in model.modules()
        if vars(layer).get("optimized_attention") is normal_attention
    ]
    slow = attention.optimized_attention is attention.attention_sub_quad
    if slow and not args.use_quad_cross_attention:
        changes.append((vars(attention), "optimized_attention", attention.attention_pytorch))
    # The core's layers read the weights as they lie, so none may be fetched.
    return changes if any(map(fetches_weights, model.modules())) else changes + cpu_layers(model)
