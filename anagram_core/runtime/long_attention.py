"""Attention over many cells on a CPU, with its matrix products by oneDNN.

torch's fused kernel gives them to MKL. This takes a strip of one head's queries at a time, so that
the strip's probabilities stay in the cache. The backward pass computes them again.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .products import linear

_FEWEST_KEYS = 1024  # with fewer, calling oneDNN so often takes longer than it saves
_SCORES_AT_ONCE, _FEWEST_QUERIES = 512 * 1024, 256


def with_long_attention(forward: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Run a layer as it is written, but for its call to `scaled_dot_product_attention`."""
    with _Replacing():
        return forward(*args, **kwargs)


class _Replacing(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention and _suits(args, kwargs):
            return _Attention.apply(*args)
        return func(*args, **kwargs)


def _suits(args: tuple[Tensor, ...], options: dict[str, Any]) -> bool:
    """Long self-attention in fp32, with no mask, dropout or scale of its own."""
    return (
        len(args) == 3
        and not any(isinstance(option, Tensor) or option for option in options.values())
        and all((x.shape, x.dtype) == (args[0].shape, torch.float32) and x.is_cpu for x in args)
        and args[0].shape[-2] >= _FEWEST_KEYS
    )


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        ctx.save_for_backward(query, key, value)
        output = torch.empty_like(query)
        for head in _heads(query):
            keys, values = _scaled(key[head]), value[head].contiguous()
            for strip in _strips(len(keys)):
                probabilities = _probabilities(query[head][strip], keys)
                output[head][strip] = linear(probabilities, values.T)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = ctx.saved_tensors
        to_query, to_key, to_value = map(torch.empty_like, (query, key, value))
        for head in _heads(query):
            keys, values = _scaled(key[head]), value[head].contiguous()
            to_keys, to_values = keys.new_zeros(2, *keys.T.shape)  # oneDNN gives them transposed
            for strip in _strips(len(keys)):
                queries, upstream = query[head][strip], gradients[0][head][strip]
                probabilities = _probabilities(queries, keys)
                to_values += linear(upstream.T, probabilities.T)
                to_scores = linear(upstream, values)
                torch.ops.aten._softmax_backward_data(
                    to_scores, probabilities, -1, torch.float32, grad_input=to_scores
                )
                to_query[head][strip] = linear(to_scores, keys.T)
                to_keys += linear(queries.T, to_scores.T)
            to_key[head], to_value[head] = _scaled(to_keys.T), to_values.T
        return to_query, to_key, to_value


def _heads(vectors: Tensor) -> Iterator[tuple[int, ...]]:
    return product(*map(range, vectors.shape[:-2]))


def _strips(cells: int) -> Iterator[slice]:
    step = max(_FEWEST_QUERIES, _SCORES_AT_ONCE // cells)
    return (slice(first, first + step) for first in range(0, cells, step))


def _scaled(keys: Tensor) -> Tensor:
    return (keys * keys.shape[1] ** -0.5).contiguous()


def _probabilities(queries: Tensor, keys: Tensor) -> Tensor:
    scores = linear(queries, keys)
    return torch.softmax(scores, -1, out=scores)
