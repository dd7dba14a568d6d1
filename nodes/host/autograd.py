"""Gradients through a model that the host loaded for inference only.

The queue runs every node under torch.inference_mode, so weights are inference tensors, which
autograd refuses to save, and patches are free to overwrite what a backward pass would need.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from comfy import model_management, ops
from comfy.ldm.modules import attention
from comfy.quant_ops import QuantizedTensor
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from ...anagram_core.models.patching import Change, swapped
from ...anagram_core.s2co.batching import release_failed_pass
from .aliases import AliasingInferenceTensors, alias
from .refetch import fetches_weights, refetching

Pause = Callable[[], AbstractContextManager[None]]


@contextmanager
def differentiable(models: Sequence[nn.Module], foreign_code: bool) -> Iterator[Pause]:
    """Leave inference mode and let autograd run through `models`, copying no weight.

    With `foreign_code`, other packs' patches run too, with tensors and in-place habits of their
    own. Guarding against those costs a little on every operation.

    The host may move the weights only during the pause that this yields.
    """
    with torch.inference_mode(False), ExitStack() as stack:

        @contextmanager
        def pause() -> Iterator[None]:
            stack.close()
            try:
                yield
            finally:  # a batch that ran out of memory in the VAE is tried again
                stack.enter_context(_adapted(models, foreign_code))

        stack.enter_context(_adapted(models, foreign_code))
        try:
            yield pause
        except BaseException as error:
            release_failed_pass(error)
            raise


@contextmanager
def _adapted(models: Sequence[nn.Module], foreign_code: bool) -> Iterator[None]:
    changes: list[Change] = [(vars(model_management), "in_training", True)]
    # A ControlNet passes no options to its attention, so no override reaches it.
    kernel = partial(attention_with_backward(None), attention.optimized_attention)
    changes.append((vars(attention), "optimized_attention", kernel))
    layers = [layer for model in models for layer in model.modules()]
    changes += _dequantizing(layers)
    for layer in layers:
        if fetches_weights(layer):
            changes.append((vars(layer), "forward", refetching(layer)))
        else:
            weights = layer._parameters
            changes += [(weights, key, alias(w)) for key, w in weights.items() if w is not None]
    with swapped(changes), ExitStack() as guards:
        if foreign_code:
            aliases = [value for _, _, value in changes if isinstance(value, Tensor)]
            guards.enter_context(_saving_copies(but=aliases))
            guards.enter_context(AliasingInferenceTensors())
        yield


def _dequantizing(layers: Sequence[Any]) -> Iterator[Change]:
    """A product in low precision rounds its input, which has no gradient, so none may be taken."""
    yield vars(ops), "fp8_linear", lambda *_: None  # its way to decline
    for layer in layers:
        if isinstance(getattr(layer, "weight", None), QuantizedTensor):
            # The host dequantizes a weight that it has to pass through a function.
            yield vars(layer), "weight_function", [*layer.weight_function, lambda weight: weight]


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
            return attention.attention_pytorch(*args, **kwargs)
        if earlier_override:
            return earlier_override(kernel, *args, **kwargs)
        return kernel(*args, **kwargs)

    return attend
