"""Gradients through layers whose weights are cast, patched or streamed for each call.

Such a weight may sit in a buffer that the next layer reuses, so saving it would give a wrong
gradient with no error. Where it is a new tensor, saving it would keep a second copy of the model.
So the backward pass calls the layer again, and the host fetches the weight again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from comfy.ops import CastWeightBiasOp
from torch import Tensor, nn
from torch.nn.grad import conv2d_input
from torch.overrides import TorchFunctionMode

from .aliases import alias_if_inference, call_changed

Forward = Callable[[Tensor], Tensor]

_AFFINE = (nn.Linear, nn.Conv2d)
_NORMS = (nn.GroupNorm, nn.LayerNorm)
_OPERATIONS = (F.linear, F.conv2d, F.group_norm, F.layer_norm)


def fetches_weights(layer: nn.Module) -> bool:
    if isinstance(layer, _AFFINE + _NORMS):
        signs = ("comfy_cast_weights", "weight_function", "bias_function")
        return any(getattr(layer, sign, None) for sign in signs)
    # The linear layers of a quantized checkpoint are no nn.Linear, and always fetch.
    return isinstance(layer, CastWeightBiasOp) and hasattr(layer, "in_features")


def refetching(layer: nn.Module) -> Forward:
    """The layer's forward function, in a form that keeps no weight."""
    return partial(_Refetched.apply, layer.forward, not isinstance(layer, _NORMS))


class _Refetched(torch.autograd.Function):
    """The layer runs in inference mode, where the host made the buffers that it writes to."""

    @staticmethod
    def forward(ctx: Any, forward: Forward, affine: bool, x: Tensor) -> Tensor:
        ctx.layer_forward, ctx.affine, ctx.shape = forward, affine, x.shape
        if not affine:  # an affine layer has the same derivative everywhere
            ctx.save_for_backward(x)
        with torch.inference_mode():
            output = forward(x)
        return alias_if_inference(output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        (gradient,) = gradients
        x = gradient.new_zeros(()).expand(ctx.shape) if ctx.affine else ctx.saved_tensors[0]
        with torch.inference_mode(), _Reversing(x, gradient) as reversing:
            output = ctx.layer_forward(x)
        if output is gradient:
            return None, None, alias_if_inference(reversing.result)
        with _CopyingWeights():  # the layer does more than its one operation, as scaled fp8 does
            return None, None, _input_gradient(ctx.layer_forward, x, gradient)


class _Reversing(TorchFunctionMode):
    """Turns a layer's operation into its backward pass, while the host holds the weight for it."""

    def __init__(self, x: Tensor, gradient: Tensor) -> None:
        super().__init__()
        self.x, self.gradient = x, gradient

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _OPERATIONS or args[0] is not self.x:
            return func(*args, **(kwargs or {}))

        def operation(x: Tensor) -> Tensor:
            return call_changed(func, (x, *args[1:]), kwargs, alias_if_inference)

        if func is F.linear and not kwargs:
            self.result = self.gradient @ args[1]
        elif func is F.conv2d and not kwargs:
            self.result = conv2d_input(self.x.shape, args[1], self.gradient, *args[3:])
        else:
            self.result = _input_gradient(operation, self.x, self.gradient)
        return self.gradient  # it has the output's shape, and shows that nothing else was done


class _CopyingWeights(TorchFunctionMode):
    """Hands a layer's operations copies of its weights, which no other layer can overwrite."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        change = _copy_if_constant if func in _OPERATIONS else alias_if_inference
        return call_changed(func, args, kwargs, change)


def _copy_if_constant(tensor: Tensor) -> Tensor:
    if tensor.is_inference() or not tensor.requires_grad:
        with torch.no_grad():
            return tensor.clone()
    return tensor


@torch.inference_mode(False)
@torch.enable_grad()
def _input_gradient(forward: Forward, x: Tensor, gradient: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    return torch.autograd.grad(forward(x), x, gradient)[0]
