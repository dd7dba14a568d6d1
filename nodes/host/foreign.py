"""Whether anything but the host's own code runs in a model's pass."""

import sys
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

import torch.nn.functional as F
from torch import nn

from ..sockets import CARD

_STOCK = {"comfy", "comfy_kitchen", "torch", "einops", "typing_extensions", "pybind11_builtins"}
_STOCK |= sys.stdlib_module_names
_OPTIONAL_KERNELS = ("sageattn", "flash_attn")  # the host imports them wherever they are installed
_METHODS = {"forward", "_forward", "_conv_forward", "forward_comfy_cast_weights"}
_SETTINGS = {bool, int, float, str, tuple, type(None)}


def has_patches(model: Any) -> bool:
    """Whether anything but weights has been patched through the host."""
    options = dict(model.model_options)
    inner = options.pop("transformer_options", {})
    return bool(
        options
        or any(inner.values())
        or any(keyed.keys() - {CARD} for keyed in model.wrappers.values())
        or any(model.callbacks.values())
        or model.injections
        or model.object_patches.keys() - {"model_sampling", "manual_cast_dtype"}
    )


def is_stock(layers: Sequence[nn.Module]) -> bool:
    """False if a pack went round the host: by a hook, or by replacing a method or a function."""
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False
    for own in map(vars, layers):
        hooked = own["_forward_hooks"] or own["_forward_pre_hooks"] or own["_backward_hooks"]
        if hooked or own.get("_compiled_call_impl") or not _METHODS.isdisjoint(own):
            return False
    classes = {base for kind in set(map(type, layers)) for base in kind.__mro__}
    if not all(_is_stock_name(kind.__module__) for kind in classes):
        return False
    modules = {sys.modules[kind.__module__] for kind in classes if kind is not object}
    owners: list[type | ModuleType] = [*classes, *modules, F]
    return all(map(_has_stock_functions, owners))


def settings_of(layers: Sequence[nn.Module]) -> list[object]:
    """What a pack may change with no code of its own, as seamless tiling does `padding_mode`."""
    return [
        *map(type, layers),
        *(
            value
            for layer in layers
            for name, value in vars(layer).items()
            if name[0] != "_" and type(value) in _SETTINGS
        ),
    ]


def _has_stock_functions(owner: type | ModuleType) -> bool:
    return all(
        # `functools.wraps` copies a function's `__module__`, but not its globals.
        _is_stock_name(
            value.__globals__.get("__name__", "")
            if isinstance(value, FunctionType)
            else type(value).__module__
        )
        and not hasattr(value, "keywords")  # a partial
        for name, value in vars(owner).items()
        if callable(value) and not name.startswith(_OPTIONAL_KERNELS)
    )


def _is_stock_name(module: str) -> bool:
    return module.partition(".")[0] in _STOCK
