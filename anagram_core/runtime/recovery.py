"""Getting memory back after a pass has failed."""

import gc
import traceback

import torch


@torch.inference_mode(False)
def release_failed_pass(error: BaseException) -> None:
    """Three things hold its activations: the traceback, autograd's queue, and reference cycles."""
    traceback.clear_frames(error.__traceback__)
    # Autograd drops a failed pass's waiting tasks only when it runs the next pass.
    torch.zeros((), requires_grad=True).clone().backward()
    gc.collect()
