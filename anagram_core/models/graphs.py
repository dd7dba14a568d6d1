"""CUDA graphs. At these batch sizes a fast GPU waits on Python, unless its kernels are recorded."""

import ctypes
import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..s2co.batching import memory_per_pass, release_failed_pass
from ..s2co.conditioning import Conditioning
from ..s2co.denoiser import Batch

Pass = Callable[..., tuple[Tensor, ...]]

_KEPT = 8  # recordings, each of which holds on to the memory that its pass needs
_PLAIN_RUNS = 2  # recording costs more than a run, and a short job makes each kind of pass twice
_MOST_CELLS = 8 * 64 * 64  # a larger pass keeps any GPU busy by itself


class Recorder:
    """Runs a UNet's passes plainly at first, and replays those that keep coming."""

    def __init__(self, device: torch.device, free_bytes: Callable[[], int]) -> None:
        """`free_bytes` counts torch's cache as free."""
        self.device, self._free_bytes = device, free_bytes
        self._runs: Counter[object] = Counter()
        self._passes: dict[object, RecordedPass] = {}
        self._optimized: Batch | None = None
        self._bytes_per_cell = 0

    @property
    def held(self) -> int:
        """The bytes that `forget` would give back."""
        return sum(recorded.held for recorded in self._passes.values())

    def free_memory(self) -> int:
        """What is free beside the recordings. Their part of torch's cache serves nothing else."""
        return self._free_bytes() - sum(recorded.cached for recorded in self._passes.values())

    def prepare(self, batch: Batch, bytes_per_cell: int) -> None:
        self._bytes_per_cell = bytes_per_cell
        if batch.optimizes and batch != self._optimized:  # a recorded gradient holds gigabytes
            self.forget()
            self._optimized = batch

    def run(
        self, function: Pass, conds: Sequence[Conditioning], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        """`function(conds, *inputs)`, which may depend on nothing else. The latents come first."""
        if self.device.type != "cuda":
            return function(conds, *inputs)
        # A recording reads fixed memory, so the conditioning too must be among its inputs.
        parts = [p for cond in conds for p in (cond.embedding, cond.keywords) if p is not None]
        tensors, cells = [*inputs, *parts], inputs[0][:, 0].numel()
        kind = torch.is_grad_enabled(), *((x.shape, x.dtype, x.requires_grad) for x in tensors)
        if kind in self._passes:
            return self._passes[kind](*tensors)

        checkpointed = bool(self._optimized and self._optimized.gradient_checkpointing)
        needed = memory_per_pass(cells, self._bytes_per_cell, torch.is_grad_enabled(), checkpointed)
        if not any(recorded.awaits_gradient for recorded in self._passes.values()):
            self.make_room(needed)
        self._runs[kind] += 1
        if self._runs[kind] <= _PLAIN_RUNS or cells > _MOST_CELLS or self.free_memory() < needed:
            return function(conds, *inputs)

        def on_slots(*slots: Tensor) -> tuple[Tensor, ...]:
            given = iter(slots[len(inputs) :])
            copies = [replace(cond, pooled=None).map(lambda _: next(given)) for cond in conds]
            return function(copies, *slots[: len(inputs)])

        self._passes[kind] = RecordedPass(on_slots, tensors, self._stream, self._spare_pool())
        return self._passes[kind](*tensors)

    def make_room(self, needed: float) -> None:
        """Give up the recordings, if there are many, or so many bytes are not free beside them."""
        if self._passes and (len(self._passes) >= _KEPT or self.free_memory() < needed):
            self.forget()

    def forget(self) -> None:
        self._runs.clear()
        if self._passes:
            while self._passes:
                self._passes.popitem()[1].close()
            _release_graph_memory(self.device)

    def _spare_pool(self) -> Any:
        """A pass with no gradient keeps nothing, so it can work in any other's memory."""
        if torch.is_grad_enabled() or not self._passes:
            return None
        return max(self._passes.values(), key=lambda recorded: recorded.held).forward.pool()

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        """torch's own stream for recording is on the first card, whichever the model is on."""
        return torch.cuda.Stream(self.device)


class RecordedPass:
    """A function of tensors, recorded with its backward pass for inputs like `examples`."""

    def __init__(
        self, function: Pass, examples: Sequence[Tensor], stream: torch.cuda.Stream, pool: Any
    ) -> None:
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.awaits_gradient = False
        with torch.cuda.device(stream.device):
            _warm_up(stream)
            before = _memory_in_use()
            self._record(function, examples, stream, pool)
            self.held, self.cached = (
                max(0, now - then) for now, then in zip(_memory_in_use(), before, strict=True)
            )

    def _record(
        self, function: Pass, examples: Sequence[Tensor], stream: torch.cuda.Stream, pool: Any
    ) -> None:
        """What outlives the graphs is allocated outside them, as cudaMallocAsync wants it."""
        with torch.no_grad():
            shapes = function(*examples)
        with torch.inference_mode(False):  # a recording may serve in and out of inference mode
            self.inputs = [x.detach().clone().requires_grad_(x.requires_grad) for x in examples]
            self.outputs = [torch.zeros_like(output) for output in shapes]
            self.upstream = [torch.zeros_like(output) for output in shapes]
            variables = [x for x in self.inputs if x.requires_grad]
            self.gradients = [torch.zeros_like(x) for x in variables]
        outputs: list[Tensor] = []
        with _recording(self.forward, stream, pool, outputs):
            outputs += function(*self.inputs)
            _fill(self.outputs, outputs)
            self.awaits_gradient = outputs[0].requires_grad
            if not self.awaits_gradient:
                outputs.clear()
        self.forward.replay()
        if self.awaits_gradient:
            with _recording(self.backward, stream, self.forward.pool(), outputs):
                _fill(
                    self.gradients,
                    torch.autograd.grad(outputs, variables, self.upstream, materialize_grads=True),
                )
                outputs.clear()
            self.replay_backward()

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Replay it. A call's gradient must be taken before the next call."""
        outputs = _Replay.apply(self, *inputs)
        self.awaits_gradient = outputs[0].requires_grad
        return outputs

    def replay_backward(self) -> None:
        self.backward.replay()
        self.awaits_gradient = False

    def close(self) -> None:
        if self.awaits_gradient:  # under cudaMallocAsync, only the backward pass frees activations
            self.replay_backward()
        torch.cuda.synchronize(self.inputs[0].device)
        self.forward.reset()
        self.backward.reset()


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recorded: RecordedPass, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.recorded = recorded
        _fill(recorded.inputs, inputs)
        recorded.forward.replay()
        return tuple(output.clone() for output in recorded.outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        recorded = ctx.recorded
        _fill(recorded.upstream, upstream)
        recorded.replay_backward()
        gradients = iter(recorded.gradients)
        return None, *(
            next(gradients).clone() if x.requires_grad else None for x in recorded.inputs
        )


@torch.no_grad()
def _fill(slots: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for slot, value in zip(slots, values, strict=True):
        slot.copy_(value)


@contextmanager
def _recording(
    graph: torch.cuda.CUDAGraph, stream: torch.cuda.Stream, pool: Any, outputs: list[Tensor]
) -> Iterator[None]:
    # Other threads, such as a server's, stay free to use the GPU.
    with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
        collecting = gc.isenabled()
        gc.disable()  # a finalizer that calls CUDA would spoil the recording
        try:
            yield
        except BaseException as error:
            # Once the recording has ended, cudaMallocAsync cannot free what it never allocated.
            outputs.clear()
            release_failed_pass(error)
            raise
        finally:
            if collecting:
                gc.enable()


@torch.inference_mode(False)
def _warm_up(stream: torch.cuda.Stream) -> None:
    """cuBLAS keeps a workspace for each stream and thread, which must not lie inside a graph."""
    with torch.cuda.stream(stream), torch.enable_grad():
        x = torch.ones(16, 16, dtype=torch.half, device=stream.device, requires_grad=True)
        F.linear(x, x, x[0]).sum().backward()


def _memory_in_use() -> tuple[int, int]:
    """The bytes taken from the card, and those of them that lie idle in torch's cache."""
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info()
    return total - free, torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def _release_graph_memory(device: torch.device) -> None:
    """Under cudaMallocAsync the driver keeps it, and torch has no call to ask for it back."""
    if torch.cuda.get_allocator_backend() == "cudaMallocAsync":
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        driver.cuDeviceGraphMemTrim(device.index)
    torch.cuda.empty_cache()
