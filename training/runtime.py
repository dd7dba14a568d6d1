"""Wall-clock budgets, and the means to keep a GPU busy with networks this small."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor


@dataclass
class Run:
    """What every stage is told. Its seconds count from the stage's start, compiling included."""

    work: Path
    device: torch.device
    seconds: float
    shrink: int = 1  # Divides batches and pools, for small machines.
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.device.type == "cuda":
            torch.set_float32_matmul_precision("high")
            torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be recorded.

    def sized(self, count: int) -> int:
        """A batch or pool size, as a multiple of eight."""
        return max(1, count // self.shrink // 8) * 8

    def autocast(self) -> torch.autocast:
        on_gpu = self.device.type == "cuda"
        kind = "cuda" if on_gpu else "cpu"
        return torch.autocast(kind, torch.bfloat16, enabled=on_gpu, cache_enabled=False)

    def say(self, message: str) -> None:
        print(f"{time.monotonic() - self.started:5.0f} s  {message}", flush=True)

    def steps(self, until: float = 1.0) -> Iterator[tuple[int, float]]:
        """Counts steps, with the progress from 0 to 1, until that share of the budget is gone."""
        begin, end = time.monotonic(), self.started + until * self.seconds
        step = 0
        while (now := time.monotonic()) < end or step == 0:
            yield step, (now - begin) / max(end - begin, 1e-9)
            step += 1
            if step % 48 == 0 and self.device.type == "cuda":
                torch.cuda.synchronize()  # Or the clock would run ahead of the queued work.

    def wait_for(self, name: str) -> Path:
        """A file that a stage running beside this one is about to write."""
        path = self.work / name
        while not path.exists():
            if time.monotonic() - self.started > self.seconds:
                raise SystemExit(f"{path} is missing: run the stage that writes it.")
            time.sleep(0.2)
        return path


def rate_at(step: int, progress: float, peak: float) -> float:
    """A short warm-up, a plateau, and a straight line down over the last 60%."""
    return peak * min((step + 1) / 100, 1.0, (1 - progress) / 0.6 + 0.01)


def compiled(function: Callable[..., Any], run: Run) -> Callable[..., Any]:
    """Compiled on CUDA, for the first shapes it sees. Other shapes run as they are."""
    if run.device.type != "cuda":
        return function
    torch._dynamo.config.suppress_errors = True
    fast = torch.compile(function, dynamic=False)
    first_shapes: list[torch.Size] = []

    def call(*inputs: Tensor) -> Any:
        shapes = [each.shape for each in inputs]
        if not first_shapes:
            first_shapes.extend(shapes)
        return (fast if shapes == first_shapes else function)(*inputs)

    return call


class Replayed:
    """Runs a function of tensors as one CUDA graph per input shape, after three plain calls.

    The function must draw no random numbers, and its result holds until the next call.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function = function
        self.calls: dict[tuple[torch.Size, ...], int] = {}
        self.graphs: dict[tuple[torch.Size, ...], tuple[Any, list[Tensor], Tensor]] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(each.shape for each in inputs)
        self.calls[shapes] = self.calls.get(shapes, 0) + 1
        if inputs[0].is_cuda and self.calls[shapes] == 4:
            self._record(shapes, [each.clone() for each in inputs])
        if shapes not in self.graphs:
            return self.function(*inputs)
        graph, recorded_inputs, result = self.graphs[shapes]
        for recorded, fresh in zip(recorded_inputs, inputs, strict=True):
            recorded.copy_(fresh)
        graph.replay()
        return result

    def _record(self, shapes: tuple[torch.Size, ...], inputs: list[Tensor]) -> None:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, stream=stream):
                result = self.function(*inputs)
        except RuntimeError as error:
            print(f"No CUDA graph, so this will be slower: {error}", flush=True)
            # A failed capture leaves the random generator locked.
            generator = torch.cuda.default_generators[stream.device_index]
            generator.graphsafe_set_state(torch.Generator("cuda").manual_seed(torch.seed()))
        else:
            self.graphs[shapes] = graph, inputs, result
