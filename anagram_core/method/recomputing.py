"""The same gradient from less memory: parts of the UNet run again in the backward pass."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..runtime.heap import HeapKeeper
from ..runtime.patching import swapped
from ..views.step import PIXELS_A_CELL
from .memory import KEPT_BY_A_BLOCK
from .parts import pictures_at_once

Forward = Callable[..., Tensor]

_TAKEN_BY_A_RESIDUAL_BLOCK = 8  # times the size of its input, while it runs
_TAKEN_BETWEEN = 3  # and by the layers that made that input
_BLOCKS = ("BasicTransformerBlock", "ResnetBlock2D", "ResBlock")  # diffusers' and ComfyUI's names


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
    recomputed = partial(
        checkpoint,
        use_reentrant=False,
        preserve_rng_state=False,
        context_fn=lambda: (nullcontext(), as_it_ran()),
    )

    def call(forward: Forward, kwargs: dict[str, Any], *args: Any) -> Tensor:
        if (x := args[0]).is_cpu:
            keep_heap(x.nbytes * (_TAKEN_BY_A_RESIDUAL_BLOCK if x.ndim == 4 else KEPT_BY_A_BLOCK))
        return forward(*args, **kwargs)

    def run(block: nn.Module, forward: Forward, *args: Any, **kwargs: Any) -> Tensor:
        if not torch.is_grad_enabled():
            return call(forward, kwargs, *args)
        # ComfyUI goes on changing its options as the pass moves from block to block.
        kwargs = {key: dict(v) if isinstance(v, dict) else v for key, v in kwargs.items()}
        whole, x = partial(call, forward, kwargs), args[0]
        if x.is_cpu and x.ndim == 4:
            if x.requires_grad:  # before the backward pass goes on to what lies between blocks
                x.register_hook(lambda gradient: keep_heap(_TAKEN_BETWEEN * gradient.nbytes))
            if pictures_at_once(x[0, 0].numel() * PIXELS_A_CELL**2) == 1:
                # The peak comes while the largest blocks run again, so they take one row at a time.
                rows = zip(*(tensor.split(1) for tensor in args), strict=True)
                return torch.cat([recomputed(whole, *row) for row in rows])
            if _convolutions_keep_nothing(block):
                with _only_norms(block, recomputed):
                    return whole(*args)
        return recomputed(whole, *args)

    with swapped([(vars(b), "forward", partial(run, b, b.forward)) for b in blocks]):
        yield


def _convolutions_keep_nothing(block: nn.Module) -> bool:
    """torch's keep their input for the weights' gradient. Our stand-ins do not."""
    return all("forward" in vars(part) for part in block.modules() if isinstance(part, nn.Conv2d))


def _only_norms(block: nn.Module, recomputed: Forward) -> AbstractContextManager[None]:
    """Recompute each norm with its activation. One more small tensor spares a convolution."""
    sources: dict[object, tuple[Forward, Tensor]] = {}

    def normalize(norm: Forward, x: Tensor) -> Tensor:
        normal = norm(x)
        if normal.requires_grad:
            sources[normal.grad_fn] = norm, x  # writing to it would give it another `grad_fn`
        return normal

    def activate(activation: Forward, normal: Tensor) -> Tensor:
        if normal.grad_fn not in sources:
            return activation(normal)
        norm, x = sources.pop(normal.grad_fn)
        return recomputed(lambda x: activation(norm(x)), x)

    return swapped(
        [
            (vars(part), "forward", partial(wrapper, part.forward))
            for kind, wrapper in ((nn.GroupNorm, normalize), (nn.SiLU, activate))
            for part in block.modules()
            if isinstance(part, kind)
        ]
    )
