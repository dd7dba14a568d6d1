"""CUDA graphs that last from job to job, and never outlast what they were recorded for.

A graph holds only addresses. It is replayed only while the same layers' weights are pinned at the
same addresses, so it reads whatever the host has put there since, such as another LoRA's.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from comfy import model_management
from comfy.cli_args import args
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import CallbacksMP
from torch import Tensor, nn

from ...anagram_core.models.graphs import Recorder
from .foreign import settings_of
from .pinning import Weights, is_paged


class AnagramRecordings(nn.Module):
    """A model with no weights, so that the host unloads the recordings when it wants the room."""


class Recordings:
    def __init__(self, device: torch.device) -> None:
        def free_bytes() -> int:
            spare = model_management.extra_reserved_memory()
            return model_management.get_free_memory(device) - spare

        self.recorder = Recorder(device, free_bytes)
        self._recorded_for: list[object] = []
        self._copies: list[Tensor] = []
        self._patcher = ModelPatcher(AnagramRecordings(), device, torch.device("cpu"))
        self._patcher.add_callback(CallbacksMP.ON_DETACH, self._on_detach)

    def load(self) -> None:
        if not self._is_loaded():
            model_management.load_models_gpu([self._patcher])

    def bind(self, layers: Sequence[nn.Module], weights: Weights) -> Weights:
        """The weights to run with. What was recorded for any others is forgotten."""
        if any(map(is_paged, weights)):
            weights = weights | self._steady({k: v for k, v in weights.items() if not is_paged(k)})
        tensors = (tensor for pair in weights.values() for tensor in pair if tensor is not None)
        state = [
            *settings_of(layers),
            *((t.data_ptr(), t.dtype, t.shape, t.stride()) for t in tensors),
        ]
        if state != self._recorded_for:
            self.recorder.forget()
            self._recorded_for = state
        return weights

    def hand_over(self) -> None:
        """Before the host's turn: keep only what it can count and unload.

        It takes torch's whole cache for free, and only cudaMallocAsync keeps graphs out of that.
        """
        if not self._is_loaded() or torch.cuda.get_allocator_backend() != "cudaMallocAsync":
            self.recorder.forget()

    def _steady(self, weights: Weights) -> Weights:
        """Dynamic VRAM loads the smallest weights anew for each job, so keep a place for them."""
        tensors = [tensor for pair in weights.values() for tensor in pair if tensor is not None]
        if [(t.shape, t.dtype) for t in tensors] != [(t.shape, t.dtype) for t in self._copies]:
            with torch.inference_mode(False):
                self._copies = [tensor.new_empty(tensor.shape) for tensor in tensors]
        with torch.no_grad():
            copies = iter([c.copy_(t) for c, t in zip(self._copies, tensors, strict=True)])
        return {
            layer: (next(copies), None if bias is None else next(copies))
            for layer, (_, bias) in weights.items()
        }

    def _is_loaded(self) -> bool:
        return self._patcher in model_management.loaded_models()

    def _on_detach(self, _patcher: Any, unloading: bool) -> None:
        if unloading:
            self.recorder.forget()


@cache
def recordings_on(device: torch.device) -> Recordings | None:
    allowed = model_management.is_nvidia() and not getattr(args, "disable_cuda_graphs", False)
    return Recordings(device) if allowed and device.type == "cuda" else None
