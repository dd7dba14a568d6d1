"""What the views are conditioned on: encoded prompts, and pictures of the user's own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Conditioning:
    """Encoded prompts, stacked so that all views run in one pass.

    The second axis holds one prompt for the whole batch, or several, which the batch cycles
    through. An uncond has no keywords.
    """

    embedding: Tensor  # (views, prompts, tokens, width)
    pooled: Tensor | None = None  # (views, prompts, pooled width), for SDXL
    keywords: Tensor | None = None  # (views, prompts, tokens): 1 on keywords, else 0

    @property
    def tokens(self) -> int:
        return self.embedding.shape[2]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Conditioning":
        pooled, keywords = (None if part is None else change(part) for part in self._parts()[1:])
        return Conditioning(change(self.embedding), pooled, keywords)

    def select(self, pictures: Sequence[int]) -> "Conditioning":
        if self.embedding.shape[1] == 1:
            return self  # the same object, so that its cached keys and values still serve
        return self.map(lambda part: selected(part, pictures, axis=1))

    @staticmethod
    def join(conds: Sequence["Conditioning"], axis: int = 0) -> "Conditioning":
        """Join prompts of any lengths as views (axis 0) or as a batch's prompts (axis 1)."""
        tokens, other = math.lcm(*(cond.tokens for cond in conds)), 1 - axis
        size = math.lcm(*(cond.embedding.shape[other] for cond in conds))
        alike = [cond._lengthened(tokens).map(lambda t: cycled(t, size, other)) for cond in conds]
        embeddings, *others = zip(*(cond._parts() for cond in alike), strict=True)
        return Conditioning(
            torch.cat(embeddings, axis),
            *(None if any(p is None for p in part) else torch.cat(part, axis) for part in others),
        )

    def _lengthened(self, tokens: int) -> "Conditioning":
        """Repeating the tokens changes neither cross-attention nor the attention to keywords."""
        keywords = None if self.keywords is None else cycled(self.keywords, tokens, axis=2)
        return replace(self, embedding=cycled(self.embedding, tokens, axis=2), keywords=keywords)

    def _parts(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        return self.embedding, self.pooled, self.keywords


def cycled(tensor: Tensor, size: int, axis: int = 1) -> Tensor:
    """Repeat `tensor` along `axis` until that is `size` long."""
    times = size // tensor.shape[axis]
    repeats = [times if at == axis else 1 for at in range(tensor.ndim)]
    return tensor if times == 1 else tensor.repeat(repeats)


def selected(tensor: Tensor, pictures: Sequence[int], axis: int = 0) -> Tensor:
    """What belongs to these pictures of a batch that cycles through `axis`."""
    indices = torch.tensor(pictures, device=tensor.device) % tensor.shape[axis]
    return tensor.index_select(axis, indices)


class OwnPicture(NamedTuple):
    """What one view should look like, in place of what the model would draw there."""

    content: Tensor  # (1, 3, any height, any width) in [0, 1], until it is encoded
    strength: float


@dataclass(frozen=True)
class OwnPictures:
    encoded: tuple[OwnPicture | None, ...] = ()  # one for each view, or none at all

    def blend_into(self, denoised: Tensor) -> Tensor:
        if not any(self.encoded):
            return denoised
        return torch.stack(
            [
                latent.lerp(own.content.to(latent), own.strength) if own else latent
                for latent, own in zip(denoised, self.encoded, strict=True)
            ]
        )
