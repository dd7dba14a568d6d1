"""Ordinary tensors on the memory of inference tensors, which autograd refuses to save."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def alias(tensor: Tensor) -> Tensor:
    """An ordinary tensor that needs no gradient, on the same memory."""
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
        tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def alias_if_inference(tensor: Tensor) -> Tensor:
    plain = type(tensor) in (Tensor, nn.Parameter)
    return alias(tensor) if plain and tensor.is_inference() else tensor


def call_changed(func: Any, args: Any, kwargs: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Call `func` with `change` applied to each tensor among its arguments."""

    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, Tensor) else value

    return func(*map(changed, args), **{k: changed(v) for k, v in (kwargs or {}).items()})


class AliasingInferenceTensors(TorchFunctionMode):
    """Lets code that was written for inference mode use and update its tensors outside it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.is_inference_mode_enabled() or func is Tensor.is_inference:
            return func(*args, **(kwargs or {}))
        return call_changed(func, args, kwargs, alias_if_inference)
