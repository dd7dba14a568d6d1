"""Telling the host what the optimizer needs, asking it what is free, and keeping a model loaded."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from comfy import model_management

from ...anagram_core.models.memory import bytes_per_cell


def compute_dtype(model: Any) -> torch.dtype:
    return model.get_model_object("manual_cast_dtype") or model.model_dtype()


def bytes_per_cell_of(model: Any) -> int:
    return bytes_per_cell(model.get_model_object("diffusion_model"), compute_dtype(model))


def reserve_memory(
    needed: float, least: float, executor: Any, model: Any, shape: Any, *args: Any, **kwargs: Any
) -> Any:
    """A PREPARE_SAMPLING wrapper. Other models make way; ours does only for the least need."""
    if is_dynamic(model):  # it takes no room yet, and loading it twice would be slow
        model_management.free_memory(needed, model.load_device, for_dynamic=True)
    else:
        model_management.load_models_gpu(
            [model], memory_required=needed, minimum_memory_required=least
        )
    # The host loads again, going by the batch, and would fill the room that was just made.
    rows = max(1, math.ceil(least / model.model.memory_required([1, *shape[1:]])))
    return executor(model, [rows, *shape[1:]], *args, **kwargs)


def load_unless_ready(
    executor: Any, model: Any, shape: Any, conds: Any, *args: Any, **kwargs: Any
) -> Any:
    """A PREPARE_SAMPLING wrapper, for a plain model under dynamic VRAM.

    The host would set each layer up again, which takes as long as a fast card's whole picture.
    """
    ready = (
        model in model_management.loaded_models()  # a clone, such as a LoRA's, takes its place
        and model.model.current_weight_patches_uuid == model.patches_uuid
        and model.model.model_loaded_weight_memory  # the smallest weights, which are not paged
        and model.loaded_size() >= model.model_size()
        and not model.additional_models
        and model_management.get_free_memory(model.load_device) > model.model.memory_required(shape)
    )
    return (model.model, conds, []) if ready else executor(model, shape, conds, *args, **kwargs)


def free_beside(model: Any) -> int:
    """The bytes left once `model` is on the card. Under dynamic VRAM, others' weights give way."""
    device = model.load_device
    paged = (each for each in model_management.loaded_models() if is_dynamic(each))
    evictable = sum(each.loaded_size() for each in paged if each.load_device == device)
    own = model.model_size() if is_dynamic(model) else 0
    return model_management.get_free_memory(device) + evictable - own


@contextmanager
def kept_loaded(models: Sequence[Any]) -> Iterator[None]:
    """The host makes room for a VAE by unloading others, even in the middle of their sampling."""
    sizes = [model.loaded_size() for model in models]
    room = model_management.get_free_memory() - model_management.extra_reserved_memory()
    yield
    if sizes != [model.loaded_size() for model in models]:
        model_management.load_models_gpu(models, memory_required=room)


def is_dynamic(model: Any) -> bool:
    return hasattr(model, "is_dynamic") and model.is_dynamic()
