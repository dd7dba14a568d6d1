"""CUDA graphs. At these batch sizes a fast GPU waits on Python, unless its kernels are recorded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

Pass = Callable[..., tuple[Tensor, ...]]


_KEPT = 8  # recordings, each of which holds on to the memory that its pass needs


class Recorder:
    """Runs a pass plainly the first time that it sees such inputs, and from then on replays it."""

    def __init__(self) -> None:
        self._passes: dict[object, RecordedPass | None] = {}

    def call(self, function: Pass, *inputs: Tensor) -> tuple[Tensor, ...]:
        """`function` may depend on nothing but `inputs` and what their shapes tell."""
        kind = torch.is_grad_enabled(), *((x.shape, x.dtype, x.requires_grad) for x in inputs)
        if kind not in self._passes:
            if len(self._passes) >= _KEPT:
                self.forget()
            self._passes[kind] = None
            return function(*inputs)
        recorded = self._passes[kind] = self._passes[kind] or RecordedPass(function, inputs)
        return recorded(*inputs)

    def forget(self) -> None:
        self._passes.clear()


class RecordedPass:
    """A function of tensors, recorded with its backward pass for inputs like `examples`.

    The function must have run once on such inputs, so that the kernels have been chosen.
    """

    def __init__(self, function: Pass, examples: Sequence[Tensor]) -> None:
        self.inputs = [x.detach().clone().requires_grad_(x.requires_grad) for x in examples]
        self.forward, device = torch.cuda.CUDAGraph(), examples[0].device
        with _recording(self.forward, device):
            outputs = function(*self.inputs)
        self.outputs = [output.detach() for output in outputs]
        self.upstream = [torch.zeros_like(output) for output in outputs]
        if variables := [x for x in self.inputs if x.requires_grad and torch.is_grad_enabled()]:
            self.backward = torch.cuda.CUDAGraph()
            with _recording(self.backward, device, self.forward.pool()):
                self.gradients = torch.autograd.grad(outputs, variables, self.upstream)

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Replay it. A call's gradient must be taken before the next call."""
        return _Replay.apply(self, *inputs)


@contextmanager
def _recording(
    graph: torch.cuda.CUDAGraph, device: torch.device, pool: Any = None
) -> Iterator[None]:
    # Other threads, such as a server's, stay free to use the GPU.
    recording = torch.cuda.graph(graph, pool, _stream(device), capture_error_mode="thread_local")
    with torch.cuda.device(device), recording:
        yield


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """torch's own stream for recording is on the first card, whichever the model is on."""
    return torch.cuda.Stream(device)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recorded: RecordedPass, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.recorded = recorded
        for slot, value in zip(recorded.inputs, inputs, strict=True):
            slot.copy_(value)
        recorded.forward.replay()
        return tuple(output.clone() for output in recorded.outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        recorded = ctx.recorded
        for slot, value in zip(recorded.upstream, upstream, strict=True):
            slot.copy_(value)
        recorded.backward.replay()
        gradients = iter(recorded.gradients)
        return None, *(
            next(gradients).clone() if x.requires_grad else None for x in recorded.inputs
        )
