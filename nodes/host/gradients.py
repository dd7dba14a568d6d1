"""Gradients through a model that the host loaded for inference only.

The queue runs every node under torch.inference_mode, so weights are inference tensors, which
autograd refuses to save, and patches are free to overwrite what a backward pass would need.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from comfy import model_management
from comfy.ldm.modules.attention import attention_pytorch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from ...anagram_core.patching import swapped
from .aliases import AliasingInferenceTensors, alias
from .refetch import fetches_weights, refetching


@contextmanager
def differentiable(models: Sequence[nn.Module], foreign_code: bool) -> Iterator[None]:
    """Leave inference mode and let autograd run through `models`, copying no weight.

    With `foreign_code`, other packs' patches run too, with tensors and in-place habits of their
    own. Guarding against those costs a little on every operation.
    """
    with torch.inference_mode(False), ExitStack() as stack:
        changes: list[Any] = [(vars(model_management), "in_training", True)]
        for layer in (layer for model in models for layer in model.modules()):
            if fetches_weights(layer):
                changes.append((vars(layer), "forward", refetching(layer)))
            else:
                weights = layer._parameters
                changes += [(weights, key, alias(w)) for key, w in weights.items() if w is not None]
        stack.enter_context(swapped(changes))
        if foreign_code:
            aliases = [value for _, _, value in changes if isinstance(value, Tensor)]
            stack.enter_context(_saving_copies(but=aliases))
            stack.enter_context(AliasingInferenceTensors())
        yield


def _saving_copies(but: Sequence[Tensor]) -> saved_tensors_hooks:
    """Have autograd keep copies, so that a patch such as FreeU may overwrite the originals."""
    constant = {tensor.untyped_storage().data_ptr() for tensor in but}

    def pack(tensor: Tensor) -> Tensor:
        return tensor if tensor.untyped_storage().data_ptr() in constant else tensor.clone()

    return saved_tensors_hooks(pack, lambda tensor: tensor)


def attention_with_backward(earlier_override: Callable[..., Tensor] | None) -> Any:
    """An attention override that leaves the user's kernel in place wherever no gradient is due."""

    def attend(kernel: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if torch.is_grad_enabled():
            return attention_pytorch(*args, **kwargs)
        if earlier_override:
            return earlier_override(kernel, *args, **kwargs)
        return kernel(*args, **kwargs)

    return attend
