"""Two ways to read keyword attention from a UNet's cross-attention layers.

ComfyUI and diffusers name those layers and their parts alike, so one implementation serves both.
A pass's rows come in equal chunks, one for each cond; a chunk's rows are (views, batch).
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..errors import AnagramError
from ..s2co.attention import KeysAndValues, attend, keyword_attention, with_keywords
from ..s2co.conditioning import Conditioning, cycled
from .patching import swapped

LayerMaps = list[list[Tensor]]  # for each cond, each layer's (rows, cells) attention to keywords


def cross_attention_layers(model: nn.Module) -> list[Any]:
    layers = [
        layer
        for name, layer in model.named_modules()
        if name.endswith("attn2") and hasattr(layer, "to_q")
    ]
    if not layers:
        raise AnagramError(
            f"This model ({type(model).__name__}) has no cross-attention, which S2CO reads and "
            "steers. Use a model with a UNet, such as SDXL-Turbo or the pocket model."
        )
    return layers


class FastCrossAttention:
    """Stands in for the layers, skipping the work that is the same in every pass."""

    def __init__(self, layers: list[Any]) -> None:
        self.layers = layers
        self._cache: WeakKeyDictionary[Conditioning, dict[nn.Module, KeysAndValues]] = (
            WeakKeyDictionary()
        )

    @contextmanager
    def reading(self, conds: Sequence[Conditioning]) -> Iterator[LayerMaps]:
        maps: LayerMaps = [[] for _ in conds]

        def forward(layer: Any, hidden: Tensor, *_: object, **__: object) -> Tensor:
            chunks = zip(hidden.chunk(len(conds)), conds, maps, strict=True)
            return torch.cat([self._attend(layer, *chunk) for chunk in chunks])

        with swapped([(vars(layer), "forward", partial(forward, layer)) for layer in self.layers]):
            yield maps

    def _attend(self, layer: Any, hidden: Tensor, cond: Conditioning, maps: list[Tensor]) -> Tensor:
        views, prompts = cond.embedding.shape[:2]
        if cond.tokens == 1 and cond.keywords is None:
            # A softmax over one token is 1 wherever the query is, so the layer is only a bias.
            bias = layer.to_out[0](layer.to_v(cond.embedding.to(hidden.dtype).flatten(0, 1)))
            rows = cycled(bias.view(views, prompts, -1), len(hidden) // views)
            return rows.view(len(hidden), 1, -1).expand_as(hidden)

        cells = hidden.shape[1]

        def by_row(per_prompt: Tensor) -> Tensor:
            split = per_prompt.reshape(views, prompts, -1, cells, *per_prompt.shape[2:])
            return split.transpose(1, 2).flatten(0, 2)

        # Rows with one prompt are one long sequence of queries to the same keys.
        query = layer.to_q(hidden).unflatten(0, (views, -1, prompts)).transpose(1, 2)
        query = query.reshape(views * prompts, -1, query.shape[-1])
        output, attention = attend(query, self._keys_and_values(layer, cond, hidden.dtype))
        if cond.keywords is not None:
            maps.append(by_row(attention))
        return layer.to_out[0](by_row(output))

    def _keys_and_values(self, layer: Any, cond: Conditioning, dtype: torch.dtype) -> KeysAndValues:
        cached = {} if cond.embedding.requires_grad else self._cache.setdefault(cond, {})
        if layer not in cached:
            context = cond.embedding.to(dtype).flatten(0, 1)
            flags = None if cond.keywords is None else cond.keywords.flatten(0, 1)
            cached[layer] = with_keywords(
                layer.to_k(context), layer.to_v(context), flags, layer.heads
            )
        return cached[layer]


class CrossAttentionObserver:
    """Only watches the layers' queries and keys, so it changes nothing and suits any patch."""

    def __init__(self, layers: list[Any]) -> None:
        self.layers = layers

    @contextmanager
    def reading(self, conds: Sequence[Conditioning | None]) -> Iterator[LayerMaps]:
        maps: LayerMaps = [[] for _ in conds]
        queries: list[Tensor] = []

        @cache
        def flags(cond: Conditioning, rows: int, tokens: int) -> Tensor:
            assert cond.keywords is not None
            # The host repeats a short prompt's tokens to batch it with a long one.
            repeated = cond.keywords.repeat(1, 1, -(-tokens // cond.tokens))[..., :tokens]
            return cycled(repeated, rows // len(repeated)).flatten(0, 1)

        def observe(heads: int, _layer: object, _inputs: object, keys: Tensor) -> None:
            chunks = queries.pop().chunk(len(conds)), keys.chunk(len(conds))
            for query, key, cond, found in zip(*chunks, conds, maps, strict=True):
                if cond is not None and cond.keywords is not None:
                    found.append(keyword_attention(query, key, flags(cond, *key.shape[:2]), heads))

        with ExitStack() as hooks:
            for layer in self.layers:
                on_query = layer.to_q.register_forward_hook(lambda _, __, q: queries.append(q))
                hooks.enter_context(on_query)
                hooks.enter_context(layer.to_k.register_forward_hook(partial(observe, layer.heads)))
            yield maps
