"""Stand-ins for the wide layers of a UNet or VAE, which give a CPU less to do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import winograd
from .patching import Change

# With fewer, rearranging the work takes longer than it saves.
_FEWEST_CHANNELS, _FEWEST_CELLS = 256, 256


def cpu_layers(model: nn.Module) -> list[Change]:
    """For `swapped`: a forward function for each layer that gains by it. On a GPU, none does."""
    changes: list[Change] = []
    for layer in model.modules():
        if winograd.suits(layer) and _gains(layer):
            changes.append((vars(layer), "forward", partial(_convolution, layer, layer.forward)))
        elif type(layer).__name__ == "GEGLU" and _gains(getattr(layer, "proj", None)):
            changes.append((vars(layer), "forward", partial(_gated, layer.proj)))
    return changes


def _gains(layer: object) -> bool:
    """A layer that someone has changed, as to make seamless tiles, must run as they made it."""
    return (
        isinstance(layer, nn.Linear | nn.Conv2d)
        and type(layer).__name__ in ("Linear", "Conv2d")
        and not (vars(layer).keys() & {"forward", "_conv_forward"} or layer._forward_hooks)
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
        and min(layer.weight.shape[:2]) >= _FEWEST_CHANNELS
        and layer.bias is not None
    )


def _convolution(layer: Any, usual: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x[:, 0].numel() < _FEWEST_CELLS:
        return usual(x)
    return winograd.convolve(x, layer.weight) + layer.bias[:, None, None]


def _gated(projection: Any, x: Tensor) -> Tensor:
    """Two products, where the usual layer makes one and then cuts it, and rejoins its gradient."""
    value, gate = map(partial(F.linear, x), projection.weight.chunk(2), projection.bias.chunk(2))
    return value * F.gelu(gate)
