"""Gradients through a model that the host loaded for inference only.

The queue runs every node under torch.inference_mode, so weights are inference tensors, which
autograd refuses to save. And a weight that is cast or streamed for each call may sit in a buffer
that the next layer reuses, so saving it would give a wrong gradient with no error.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from comfy import model_management
from comfy.ldm.modules.attention import attention_pytorch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...anagram_core.patching import swapped


@contextmanager
def differentiable(models: Sequence[nn.Module], foreign_code: bool) -> Iterator[None]:
    """Let autograd run through `models`, copying no weight. Call it outside inference mode.

    With `foreign_code`, other packs' patches run too, with tensors and in-place habits of their
    own. Guarding against those costs a little on every operation.
    """
    changes: list[Any] = [(vars(model_management), "in_training", True)]
    for layer in (layer for model in models for layer in model.modules()):
        if isinstance(layer, _REFETCHABLE) and _fetches_weights(layer):
            changes.append((vars(layer), "forward", partial(_run_refetched, layer, layer.forward)))
        else:
            weights = layer._parameters
            changes += [(weights, name, _alias(w)) for name, w in weights.items() if w is not None]
    with ExitStack() as stack:
        stack.enter_context(swapped(changes))
        if foreign_code:
            stack.enter_context(torch.autograd.graph.allow_mutation_on_saved_tensors())
            stack.enter_context(_AliasingInferenceTensors())
        yield


def attention_with_backward(earlier_override: Callable[..., Tensor] | None) -> Any:
    """An attention override that leaves the user's kernel in place wherever no gradient is due."""

    def attend(kernel: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if torch.is_grad_enabled():
            return attention_pytorch(*args, **kwargs)
        if earlier_override:
            return earlier_override(kernel, *args, **kwargs)
        return kernel(*args, **kwargs)

    return attend


_AFFINE = (nn.Linear, nn.Conv2d)
_REFETCHABLE = (*_AFFINE, nn.GroupNorm, nn.LayerNorm)


def _fetches_weights(layer: Any) -> bool:
    hooks = ("comfy_cast_weights", "weight_function", "bias_function")
    return any(getattr(layer, hook, None) for hook in hooks)


def _alias(tensor: Tensor) -> Tensor:
    """An ordinary tensor that needs no gradient, on the same memory."""
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
        tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


class _AliasingInferenceTensors(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.is_grad_enabled():
            return _call_changed(func, args, kwargs, _alias_if_inference)
        return func(*args, **(kwargs or {}))


def _alias_if_inference(tensor: Tensor) -> Tensor:
    plain = type(tensor) in (Tensor, nn.Parameter)
    return _alias(tensor) if plain and tensor.is_inference() else tensor


def _call_changed(func: Any, args: Any, kwargs: Any, change: Callable[[Tensor], Tensor]) -> Any:
    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, Tensor) else value

    return func(*map(changed, args), **{k: changed(v) for k, v in (kwargs or {}).items()})


def _run_refetched(layer: nn.Module, forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if torch.is_grad_enabled() and x.requires_grad:
        return _Refetched.apply(x, forward, isinstance(layer, _AFFINE))
    with torch.no_grad():
        return forward(x)


class _Refetched(torch.autograd.Function):
    """Keeps no weight: the backward pass calls the layer again, which fetches it again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, forward: Callable[[Tensor], Tensor], affine: bool) -> Tensor:
        ctx.layer_forward, ctx.affine, ctx.shape = forward, affine, x.shape
        if not affine:  # an affine layer has the same derivative everywhere
            ctx.save_for_backward(x)
        return forward(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (gradient,) = gradients
        x = gradient.new_zeros(()).expand(ctx.shape) if ctx.affine else ctx.saved_tensors[0]
        if ctx.affine:
            with _Transposing(x, gradient) as transposing:
                output = ctx.layer_forward(x)
            if output is gradient:
                return transposing.result, None, None
        # A norm, or a layer that does more than one product: run it on copies of its weights.
        x = x.detach().requires_grad_()
        with torch.enable_grad(), _CopyingWeights():
            output = ctx.layer_forward(x)
        return torch.autograd.grad(output, x, gradient)[0], None, None


class _CopyingWeights(TorchFunctionMode):
    """Hands a layer's operation copies of its weights, which no other layer can overwrite."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (F.linear, F.conv2d, F.group_norm, F.layer_norm, torch.mul, Tensor.mul):
            return _call_changed(func, args, kwargs, _copy_if_constant)
        return func(*args, **(kwargs or {}))


def _copy_if_constant(tensor: Tensor) -> Tensor:
    if tensor.is_inference() or not tensor.requires_grad:
        with torch.no_grad():
            return tensor.clone()
    return tensor


class _Transposing(TorchFunctionMode):
    """Turns a layer's product into its transpose, while the host still holds the weight for it."""

    def __init__(self, probe: Tensor, gradient: Tensor) -> None:
        super().__init__()
        self.probe, self.gradient = probe, gradient

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in (F.linear, F.conv2d) or args[0] is not self.probe or kwargs:
            return func(*args, **(kwargs or {}))
        if func is F.linear:
            self.result = self.gradient @ args[1]
        else:
            self.result = nn.grad.conv2d_input(self.probe.shape, args[1], self.gradient, *args[3:])
        return self.gradient  # it has the output's shape, and shows that nothing else was done
