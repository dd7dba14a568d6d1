"""Keeping a network's weights where they are on the card, so that no layer has to fetch its own."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from comfy import ops
from torch import Tensor, nn

Weights = dict[nn.Module, tuple[Tensor, Tensor | None]]  # each layer's weight and bias

_LAYERS = {
    getattr(operations, name)
    for operations in (ops.disable_weight_init, ops.manual_cast)
    for name in ("Linear", "Conv2d", "GroupNorm", "LayerNorm")
}


@contextmanager
def pinned(layers: Sequence[Any], like: Tensor) -> Iterator[Weights | None]:
    """All the weights, with their LoRAs, if all are on `like`'s device and in its precision."""
    with ExitStack() as pins:
        weights: Weights = {}
        with torch.inference_mode():  # where the host made the buffers that it writes to
            for layer in filter(lambda layer: layer._parameters, layers):
                if (found := _pin(layer, like, pins)) is None:
                    pins.close()
                    break
                weights[layer] = found
        yield weights if found else None


def is_paged(layer: nn.Module) -> bool:
    """Whether dynamic VRAM has set an address aside for the layer's weights."""
    return "_v" in vars(layer)


def _pin(layer: Any, like: Tensor, pins: ExitStack) -> tuple[Tensor, Tensor | None] | None:
    if type(layer) not in _LAYERS or layer.weight_function or layer.bias_function:
        return None
    found = _page_in(layer, like, pins) if is_paged(layer) else (layer.weight, layer.bias)
    usable = found and all(
        type(tensor) in (Tensor, nn.Parameter)
        and (tensor.dtype, tensor.device) == (like.dtype, like.device)
        for tensor in found
        if tensor is not None
    )
    return found if usable else None


def _page_in(layer: Any, like: Tensor, pins: ExitStack) -> tuple[Tensor, Tensor | None] | None:
    """The host pins a layer's pages from its cast until its uncast."""
    cast = ops.cast_bias_weight(layer, like, offloadable=True)
    if cast[2][0] is not None:  # it came on a stream, whose buffer the next layer needs
        ops.uncast_bias_weight(layer, *cast)
        cast = ops.cast_bias_weight(layer, like, offloadable=True)
    pins.callback(ops.uncast_bias_weight, layer, *cast)
    # With no signature, there was no room, and the weight is in a buffer that all layers share.
    return None if vars(layer).get("_v_signature") is None else (layer._v_weight, layer._v_bias)
