"""Two ways to read keyword attention from a UNet's cross-attention layers.

ComfyUI and diffusers name those layers and their parts alike, so one implementation serves both.
A pass's rows come in equal chunks, one for each text; a chunk's rows are (views, batch).
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..errors import AnagramError
from ..runtime.patching import swapped
from .attention import Memory, attend, keyword_share, remember
from .text import Text, cycled

Shares = list[list[Tensor]]  # for each text, each layer's (rows, cells) attention to keywords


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
        self._memories: WeakKeyDictionary[Text, dict[nn.Module, Memory]] = WeakKeyDictionary()

    @contextmanager
    def reading(self, texts: Sequence[Text]) -> Iterator[Shares]:
        shares: Shares = [[] for _ in texts]

        def forward(layer: Any, hidden: Tensor, *_: object, **__: object) -> Tensor:
            chunks = zip(hidden.chunk(len(texts)), texts, shares, strict=True)
            return torch.cat([self._attend(layer, *chunk) for chunk in chunks])

        with swapped([(vars(layer), "forward", partial(forward, layer)) for layer in self.layers]):
            yield shares

    def _attend(self, layer: Any, hidden: Tensor, text: Text, shares: list[Tensor]) -> Tensor:
        views, prompts = text.embedding.shape[:2]
        if text.tokens == 1 and text.keywords is None:
            # A softmax over one token is 1 wherever the query is, so the layer is only a bias.
            bias = layer.to_out[0](layer.to_v(text.embedding.to(hidden.dtype).flatten(0, 1)))
            rows = cycled(bias.view(views, prompts, -1), len(hidden) // views)
            return rows.view(len(hidden), 1, -1).expand_as(hidden)

        cells = hidden.shape[1]

        def by_row(per_prompt: Tensor) -> Tensor:
            split = per_prompt.reshape(views, prompts, -1, cells, *per_prompt.shape[2:])
            return split.transpose(1, 2).flatten(0, 2)

        # Rows that share a prompt are one long sequence of queries to the same keys.
        query = layer.to_q(hidden).unflatten(0, (views, -1, prompts)).transpose(1, 2)
        query = query.reshape(views * prompts, -1, query.shape[-1])
        output, share = attend(query, self._memory(layer, text, hidden.dtype))
        if text.keywords is not None:
            shares.append(by_row(share))
        return layer.to_out[0](by_row(output))

    def _memory(self, layer: Any, text: Text, dtype: torch.dtype) -> Memory:
        memories = {} if text.embedding.requires_grad else self._memories.setdefault(text, {})
        if layer not in memories:
            context = text.embedding.to(dtype).flatten(0, 1)
            flags = None if text.keywords is None else text.keywords.flatten(0, 1)
            memories[layer] = remember(layer.to_k(context), layer.to_v(context), flags, layer.heads)
        return memories[layer]


class CrossAttentionObserver:
    """Only watches the layers' queries and keys, so it changes nothing and suits any patch."""

    def __init__(self, layers: list[Any]) -> None:
        self.layers = layers

    @contextmanager
    def reading(self, texts: Sequence[Text | None]) -> Iterator[Shares]:
        shares: Shares = [[] for _ in texts]
        queries: list[Tensor] = []

        @cache
        def flags(text: Text, rows: int, tokens: int) -> Tensor:
            assert text.keywords is not None
            # The host repeats a short prompt's tokens to batch it with a long one.
            repeated = text.keywords.repeat(1, 1, -(-tokens // text.tokens))[..., :tokens]
            return cycled(repeated, rows // len(repeated)).flatten(0, 1)

        def observe(heads: int, _layer: object, _inputs: object, keys: Tensor) -> None:
            chunks = queries.pop().chunk(len(texts)), keys.chunk(len(texts))
            for query, key, text, found in zip(*chunks, texts, shares, strict=True):
                if text is not None and text.keywords is not None:
                    found.append(keyword_share(query, key, flags(text, *key.shape[:2]), heads))

        with ExitStack() as hooks:
            for layer in self.layers:
                on_query = layer.to_q.register_forward_hook(lambda _, __, q: queries.append(q))
                hooks.enter_context(on_query)
                hooks.enter_context(layer.to_k.register_forward_hook(partial(observe, layer.heads)))
            yield shares
