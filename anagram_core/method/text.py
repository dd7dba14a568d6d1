"""Encoded prompts, stacked so that all views run in one pass."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..settings import Settings


@dataclass(frozen=True, eq=False)
class Text:
    """What each view is conditioned on.

    The second axis holds one prompt for the whole batch, or several, which the batch cycles
    through. Null text has no keywords.
    """

    embedding: Tensor  # (views, prompts, tokens, width)
    pooled: Tensor | None = None  # (views, prompts, pooled width), for SDXL
    keywords: Tensor | None = None  # (views, prompts, tokens): 1 on keywords, else 0

    @property
    def tokens(self) -> int:
        return self.embedding.shape[2]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Text":
        embedding, *others = self._parts()
        return Text(change(embedding), *(None if part is None else change(part) for part in others))

    def lengthened(self, tokens: int) -> "Text":
        """Repeat the tokens, which changes neither cross-attention nor the keywords' share."""
        times = tokens // self.tokens
        keywords = None if self.keywords is None else self.keywords.repeat(1, 1, times)
        return replace(self, embedding=self.embedding.repeat(1, 1, times, 1), keywords=keywords)

    @staticmethod
    def join(texts: Sequence["Text"], axis: int = 0) -> "Text":
        """Join texts of any lengths as views (axis 0) or as a batch's prompts (axis 1)."""
        tokens = math.lcm(*(text.tokens for text in texts))
        other = 1 - axis
        size = math.lcm(*(text.embedding.shape[other] for text in texts))
        alike = [text.lengthened(tokens).map(lambda t: cycled(t, size, other)) for text in texts]
        embeddings, *others = zip(*(text._parts() for text in alike), strict=True)
        return Text(
            torch.cat(embeddings, axis),
            *(None if any(p is None for p in part) else torch.cat(part, axis) for part in others),
        )

    def _parts(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        return self.embedding, self.pooled, self.keywords


def cycled(tensor: Tensor, size: int, axis: int = 1) -> Tensor:
    """Repeat `tensor` along `axis` until that is `size` long."""
    times = size // tensor.shape[axis]
    repeats = [times if at == axis else 1 for at in range(tensor.ndim)]
    return tensor if times == 1 else tensor.repeat(repeats)


@dataclass(frozen=True)
class Prompts:
    """What each view should show, and what guidance steers it away from."""

    text: Text
    null: Text

    @staticmethod
    def assemble(
        texts: Sequence[Text], negatives: Sequence[Text | None], settings: Settings
    ) -> "Prompts":
        text = Text.join(texts)
        # Equal tokens get equal gradients, so a null of zeros stays one vector for ever.
        pooled = None if text.pooled is None else text.pooled[:1, :1]
        zeros = Text(text.embedding[:1, :1, :1], pooled).map(torch.zeros_like)
        null = replace(Text.join([negative or zeros for negative in negatives]), keywords=None)
        if not settings.pooled:
            text, null = _without_pooled(text), _without_pooled(null)
        return Prompts(text, null)

    def to(self, device: torch.device) -> "Prompts":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, torch.float32, copy=True)

        return Prompts(self.text.map(move), self.null.map(move))


def _without_pooled(text: Text) -> Text:
    return text if text.pooled is None else replace(text, pooled=torch.zeros_like(text.pooled))
