"""Telling the host what the optimizer needs, and fitting into what it leaves free."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from comfy import model_management

from ...anagram_core.method.memory import LEAN_SHARE, bytes_a_cell


@dataclass(frozen=True)
class Need:
    """The bytes that one picture's gradient takes, if nothing is recomputed."""

    picture: int
    model: Any

    @staticmethod
    def of(model: Any, views: int, cells: int) -> "Need":
        dtype = model.get_model_object("manual_cast_dtype") or model.model_dtype()
        unet = model.get_model_object("diffusion_model")
        return Need(2 * views * cells * bytes_a_cell(unet, dtype), model)

    def reserve(self, executor: Any, model: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
        """A PREPARE_SAMPLING wrapper. Other models make way; ours does only for the least need."""
        least = self.picture * LEAN_SHARE
        model_management.load_models_gpu(
            [model], memory_required=self.picture, minimum_memory_required=least
        )
        # The host loads again, going by the batch, and would fill the room that was just made.
        rows = math.ceil(least / model.model.memory_required([1, *shape[1:]]))
        return executor(model, [rows, *shape[1:]], *args, **kwargs)

    def fit(self, device: Any) -> tuple[int, bool]:
        """How many pictures to optimize at once, and whether to recompute blocks."""
        # Newer hosts fill the card with weights, and only the model knows how many can give way.
        free = getattr(self.model, "get_free_memory", model_management.get_free_memory)(device)
        lean = free < self.picture
        return max(1, int(free / (self.picture * (LEAN_SHARE if lean else 1)))), lean


@contextmanager
def kept_loaded(models: Sequence[Any]) -> Iterator[None]:
    """The host makes room for a VAE by unloading others, even in the middle of their sampling."""
    sizes = [model.loaded_size() for model in models]
    room = model_management.get_free_memory() - model_management.extra_reserved_memory()
    yield
    if sizes != [model.loaded_size() for model in models]:
        model_management.load_models_gpu(models, memory_required=room)
