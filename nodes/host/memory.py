"""Telling the host what the optimizer needs, and keeping the model loaded."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from comfy import model_management

from ...anagram_core.models.memory import bytes_per_cell
from ...anagram_core.s2co.batching import CHECKPOINTED


def bytes_per_cell_of(model: Any) -> int:
    dtype = model.get_model_object("manual_cast_dtype") or model.model_dtype()
    return bytes_per_cell(model.get_model_object("diffusion_model"), dtype)


def reserve_memory(
    needed: float, executor: Any, model: Any, shape: Any, *args: Any, **kwargs: Any
) -> Any:
    """A PREPARE_SAMPLING wrapper. Other models make way; ours does only for the least need."""
    least = needed * CHECKPOINTED
    model_management.load_models_gpu([model], memory_required=needed, minimum_memory_required=least)
    # The host loads again, going by the batch, and would fill the room that was just made.
    rows = math.ceil(least / model.model.memory_required([1, *shape[1:]]))
    return executor(model, [rows, *shape[1:]], *args, **kwargs)


@contextmanager
def kept_loaded(models: Sequence[Any]) -> Iterator[None]:
    """The host makes room for a VAE by unloading others, even in the middle of their sampling."""
    sizes = [model.loaded_size() for model in models]
    room = model_management.get_free_memory() - model_management.extra_reserved_memory()
    yield
    if sizes != [model.loaded_size() for model in models]:
        model_management.load_models_gpu(models, memory_required=room)
