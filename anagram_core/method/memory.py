"""How much memory a gradient takes, and how to get the same gradient from less."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..runtime.heap import HeapKeeper
from ..runtime.patching import swapped
from .cross_attention import cross_attention_layers

LEAN_SHARE = 0.25  # of the memory, when blocks are recomputed
_HEADROOM = 1.2
# Numbers that autograd keeps for each cell and channel: in one transformer block, and in all the
# convolutions together, counted at the UNet's first level.
_KEPT_BY_A_BLOCK, _KEPT_BY_CONVOLUTIONS = 22, 90
_TAKEN_BY_A_RESIDUAL_BLOCK = 8  # times the size of its input, while it runs
_CELLS_AT_ONCE = 64 * 64  # on a CPU, a convolution gains nothing from more
_BLOCKS = ("BasicTransformerBlock", "ResnetBlock2D", "ResBlock")  # diffusers' and ComfyUI's names


def bytes_a_cell(unet: nn.Module, dtype: torch.dtype) -> int:
    """About what a backward pass needs for each latent cell of each row, with room to spare."""
    first = next(layer for layer in unet.modules() if isinstance(layer, nn.Conv2d)).out_channels
    # Where a UNet is twice as wide, it has a quarter of the cells.
    blocks = sum(first**2 / layer.to_q.in_features for layer in cross_attention_layers(unet))
    numbers = _KEPT_BY_A_BLOCK * blocks + _KEPT_BY_CONVOLUTIONS * first
    return int(_HEADROOM * numbers * dtype.itemsize)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(device.index)
        return min(free, int(allowed) - torch.cuda.memory_reserved(device))
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    import psutil

    return psutil.virtual_memory().available


def blocks_of(unet: nn.Module) -> list[nn.Module]:
    return [module for module in unet.modules() if type(module).__name__ in _BLOCKS]


@contextmanager
def recomputing(
    blocks: list[nn.Module],
    keep_heap: HeapKeeper,
    as_it_ran: Callable[[], AbstractContextManager[Any]],
) -> Iterator[None]:
    """Keep only each block's input, and run the block again in the backward pass.

    By then the pass's own patches are gone, so `as_it_ran` must bring them back.
    On a CPU, `keep_heap` is called before each block, in passes with no gradient too.
    """

    def call(forward: Callable[..., Tensor], kwargs: dict[str, Any], *args: Any) -> Tensor:
        if (x := args[0]).is_cpu:
            keep_heap(x.nbytes * (_TAKEN_BY_A_RESIDUAL_BLOCK if x.ndim == 4 else _KEPT_BY_A_BLOCK))
        return forward(*args, **kwargs)

    def run(forward: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if not torch.is_grad_enabled():
            return call(forward, kwargs, *args)
        # ComfyUI goes on changing its options as the pass moves from block to block.
        kwargs = {key: dict(v) if isinstance(v, dict) else v for key, v in kwargs.items()}
        recomputed = partial(
            checkpoint,
            partial(call, forward, kwargs),
            use_reentrant=False,
            preserve_rng_state=False,
            context_fn=lambda: (nullcontext(), as_it_ran()),
        )
        x = args[0]
        if x.is_cpu and x.ndim == 4 and x[0, 0].numel() >= _CELLS_AT_ONCE:
            # The peak comes while the largest blocks run again, so they take one row at a time.
            return torch.cat(list(map(recomputed, *(tensor.split(1) for tensor in args))))
        return recomputed(*args)

    with swapped([(vars(block), "forward", partial(run, block.forward)) for block in blocks]):
        yield
