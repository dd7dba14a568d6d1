"""A view's prompt and its null make the same row until the first cross-attention."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..runtime.patching import swapped


def sharing_start(
    blocks: Sequence[nn.Module], rows: Tensor, texts: int
) -> AbstractContextManager[None]:
    """For one pass on `rows`, which are the same latents over again for each of so many texts."""
    if texts == 1 or not rows.is_cpu:  # a GPU would have to wait for the comparison
        return nullcontext()
    alike = True

    def run(block: nn.Module, forward: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        nonlocal alike
        # A residual block's second input embeds the time, and also SDXL's pooled text.
        alike = alike and not hasattr(block, "attn2") and _repeats(args[1], texts)
        if not alike:
            return forward(*args, **kwargs)
        return torch.cat([forward(*(x.chunk(texts)[0] for x in args), **kwargs)] * texts)

    return swapped([(vars(b), "forward", partial(run, b, b.forward)) for b in blocks])


def _repeats(rows: Tensor, times: int) -> bool:
    first, *others = rows.chunk(times)
    return all(map(first.equal, others))
