"""Fitting a job into memory: how many pictures at once, and what to do when it runs out."""

import gc
import math
import traceback
from collections.abc import Callable, Iterator

import torch

from ..errors import is_out_of_memory
from .denoiser import Batch, Denoiser
from .job import Job

# Fractions of the memory that a pass needs when it keeps all activations for its gradient.
CHECKPOINTED, _WITHOUT_GRADIENT = 0.25, 0.1
_CPU_PIXELS = 512 * 512  # in a larger batch, a CPU would take longer over each picture
_MOST_PICTURES = 256  # so that a long job's first results are saved early


def in_batches[T](run: Callable[[range], T], job: Job, denoiser: Denoiser) -> Iterator[T]:
    """If memory runs out, halve the batch. If it is one picture, recompute activations."""
    size, checkpointing = plan_batches(job, denoiser)
    first, need = 0, memory_per_picture(job, denoiser.bytes_per_cell)
    while pictures := range(first, min(first + size, len(job.seeds))):
        shape = len(job.views), len(pictures), *job.cells
        memory = int(len(pictures) * need * (CHECKPOINTED if checkpointing else 1))
        denoiser.prepare(Batch(shape, memory, job.settings.optimizes, checkpointing))
        try:
            result = run(pictures)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if len(pictures) > 1 and denoiser.splits_batches:
                size = len(pictures) // 2
            elif job.settings.optimizes and not checkpointing:
                checkpointing = True
            else:
                raise
            release_failed_pass(error)
        else:
            yield result
            first = pictures.stop


def plan_batches(job: Job, denoiser: Denoiser) -> tuple[int, bool]:
    """The most pictures to paint at once, and whether they need gradient checkpointing."""
    fitting = denoiser.free_memory() / memory_per_picture(job, denoiser.bytes_per_cell)
    fewest = job.batch_size or (1 if denoiser.splits_batches else len(job.seeds))
    checkpointing = job.settings.optimizes and fitting < fewest
    if job.batch_size or not denoiser.splits_batches:
        return fewest, checkpointing
    most = _CPU_PIXELS // math.prod(job.size) if denoiser.device.type == "cpu" else _MOST_PICTURES
    fitting /= CHECKPOINTED if checkpointing else 1
    return max(1, min(int(fitting), most)), checkpointing


def memory_per_picture(job: Job, bytes_per_cell: int) -> float:
    rows = 2 * len(job.views)  # a cond and an uncond for each
    memory = rows * math.prod(job.cells) * bytes_per_cell
    return memory if job.settings.optimizes else memory * _WITHOUT_GRADIENT


@torch.inference_mode(False)
def release_failed_pass(error: BaseException) -> None:
    """Three things hold its activations: the traceback, autograd's queue, and reference cycles."""
    traceback.clear_frames(error.__traceback__)
    # Autograd drops a failed pass's waiting tasks only when it runs the next pass.
    torch.zeros((), requires_grad=True).clone().backward()
    gc.collect()
