"""Stand-ins for the wide layers of a UNet or VAE, which give a CPU less to do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import products, winograd
from .long_attention import with_long_attention
from .patching import Change
from .products import linear

# With fewer, rearranging the work takes longer than it saves.
_FEWEST_CHANNELS, _FEWEST_CELLS = 256, 256
_ATTENTION = "Attention", "CrossAttention", "AttnBlock"  # diffusers' and ComfyUI's names


def cpu_layers(model: nn.Module) -> list[Change]:
    """For `swapped`: a forward function for each layer that gains by it. On a GPU, none does."""
    changes: list[Change] = []
    for layer in model.modules():
        if winograd.suits(layer) and _gains(layer):
            changes.append((vars(layer), "forward", partial(_convolution, layer, layer.forward)))
        elif _is_pointwise(layer) and _gains(layer):
            changes.append((vars(layer), "forward", partial(_pointwise, layer)))
        elif isinstance(layer, nn.Linear) and _gains(layer):
            changes.append((vars(layer), "forward", partial(_linear, layer)))
        elif type(layer).__name__ == "GEGLU" and _gains(getattr(layer, "proj", None)):
            changes.append((vars(layer), "forward", partial(_gated, layer.proj)))
        elif type(layer).__name__ in _ATTENTION and products.BY_ONEDNN and _on_cpu(layer):
            changes.append((vars(layer), "forward", partial(with_long_attention, layer.forward)))
    return changes


def channels_last(x: Tensor) -> Tensor:
    """Pictures or latents in oneDNN's own layout, which spares each convolution two copies."""
    return x.contiguous(memory_format=torch.channels_last) if x.is_cpu and x.ndim == 4 else x


def _is_pointwise(layer: nn.Module) -> bool:
    return (
        isinstance(layer, nn.Conv2d)
        and (layer.kernel_size, layer.stride) == ((1, 1), (1, 1))
        and (layer.padding, layer.groups) == ((0, 0), 1)
    )


def _gains(layer: object) -> bool:
    """A layer that someone has changed, as to make seamless tiles, must run as they made it."""
    return (
        isinstance(layer, nn.Linear | nn.Conv2d)
        and type(layer).__name__ in ("Linear", "Conv2d")
        and not (vars(layer).keys() & {"forward", "_conv_forward"} or layer._forward_hooks)
        and _on_cpu(layer)
        and min(layer.weight.shape[:2]) >= _FEWEST_CHANNELS
        and (layer.bias is not None or isinstance(layer, nn.Linear))
    )


def _on_cpu(layer: nn.Module) -> bool:
    return {(w.device.type, w.dtype) for w in layer.parameters()} == {("cpu", torch.float32)}


def _convolution(layer: Any, usual: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x[:, 0].numel() < _FEWEST_CELLS:
        return usual(x)
    return winograd.convolve(x, layer.weight, layer.bias)


def _pointwise(layer: Any, x: Tensor) -> Tensor:
    return _linear(layer, x.movedim(1, -1)).movedim(-1, 1)


def _linear(layer: Any, x: Tensor) -> Tensor:
    output = _Product.apply(x.reshape(-1, x.shape[-1]), layer.weight.flatten(1), layer.bias)
    return output.view(*x.shape[:-1], output.shape[-1])


def _gated(projection: Any, x: Tensor) -> Tensor:
    output = _Gated.apply(x.flatten(0, -2), projection.weight, projection.bias)
    return output.unflatten(0, x.shape[:-1])


class _Product(torch.autograd.Function):
    """It saves nothing with autograd, so a block that is run again may stop well before it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return linear(gradients[0], ctx.weight.T), None, None


class _Gated(torch.autograd.Function):
    """value * gelu(gate). These are a UNet's largest tensors, so each one's memory is reused.

    That goes for the saved ones too, so autograd refuses a second backward pass.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.weights = weight.chunk(2)
        value, gate = map(partial(linear, x), ctx.weights, bias.chunk(2))
        if not ctx.needs_input_grad[0]:
            return value.mul_(torch.ops.aten.gelu_(gate))
        by_value = F.gelu(gate)  # the derivatives
        by_gate = torch.ops.aten.gelu_backward(value, gate, grad_input=gate)
        ctx.save_for_backward(by_value, by_gate)
        return value.mul_(by_value)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        through_value, through_gate = (
            linear(derivative.mul_(gradients[0]), weight.T)
            for derivative, weight in zip(ctx.saved_tensors, ctx.weights, strict=True)
        )
        return through_value.add_(through_gate), None, None
