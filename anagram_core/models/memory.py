"""The memory that a UNet's gradient takes, and gradient checkpointing to make it less."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .cross_attention import cross_attention_layers
from .patching import swapped

_HEADROOM = 1.2
# Numbers that autograd keeps for each cell and channel: in one transformer block, and in all the
# convolutions together, counted at the UNet's first level.
_KEPT_BY_A_BLOCK, _KEPT_BY_CONVOLUTIONS = 22, 90
_BLOCKS = ("BasicTransformerBlock", "ResnetBlock2D", "ResBlock")  # diffusers' and ComfyUI's names


def bytes_per_cell(unet: nn.Module, dtype: torch.dtype) -> int:
    """About what a backward pass needs for each latent cell of each row, with room to spare."""
    first = next(layer for layer in unet.modules() if isinstance(layer, nn.Conv2d)).out_channels
    # Where a UNet is twice as wide, it has a quarter of the cells.
    blocks = sum(first**2 / layer.to_q.in_features for layer in cross_attention_layers(unet))
    numbers = _KEPT_BY_A_BLOCK * blocks + _KEPT_BY_CONVOLUTIONS * first
    return int(_HEADROOM * numbers * dtype.itemsize)


def blocks_of(unet: nn.Module) -> list[nn.Module]:
    return [module for module in unet.modules() if type(module).__name__ in _BLOCKS]


def gradient_checkpointing(
    blocks: Sequence[nn.Module], patches: Callable[[], AbstractContextManager[Any]]
) -> AbstractContextManager[None]:
    """Keep only each block's input, and run the block again in the backward pass.

    By then the pass's own patches are gone, so `patches` must bring them back.
    """

    def run(forward: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if not torch.is_grad_enabled():
            return forward(*args, **kwargs)
        # ComfyUI goes on changing its options as the pass moves from block to block.
        kwargs = {key: dict(v) if isinstance(v, dict) else v for key, v in kwargs.items()}
        return checkpoint(
            partial(forward, **kwargs),
            *args,
            use_reentrant=False,
            preserve_rng_state=False,
            context_fn=lambda: (nullcontext(), patches()),
        )

    return swapped([(vars(block), "forward", partial(run, block.forward)) for block in blocks])
