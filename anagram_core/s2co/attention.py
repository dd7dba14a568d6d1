"""Keyword attention maps (3): where in the picture a prompt's keywords are attended to."""

from collections import defaultdict
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AnagramError

_PADDING = 8  # fused attention kernels want a head width that is a multiple of 8


class KeysAndValues(NamedTuple):
    """A layer's keys and values: (prompts, heads, tokens, head width + padding)."""

    key: Tensor
    value: Tensor


def with_keywords(key: Tensor, value: Tensor, keywords: Tensor | None, heads: int) -> KeysAndValues:
    """Split (prompts, tokens, width) into heads, with the keyword flags as one more value.

    Attention then sums the keywords' probabilities by itself, on the fused kernel, and the
    matrix of probabilities never exists.
    """
    key, value = _padded_heads(key, heads), _padded_heads(value, heads)
    if keywords is not None:
        value[..., -1] = keywords[:, None]
    return KeysAndValues(key, value)


def attend(query: Tensor, context: KeysAndValues) -> tuple[Tensor, Tensor]:
    """The output, (prompts, cells, width), and the attention to keywords: (prompts, cells)."""
    heads, head_width = context.key.shape[1], context.key.shape[-1] - _PADDING
    mixed = F.scaled_dot_product_attention(
        _padded_heads(query, heads), context.key, context.value, scale=head_width**-0.5
    )
    output, _, attention = mixed.transpose(1, 2).split([head_width, _PADDING - 1, 1], dim=-1)
    return output.flatten(2), attention.mean((2, 3), dtype=torch.float32)


def keyword_attention(query: Tensor, key: Tensor, keywords: Tensor, heads: int) -> Tensor:
    """The attention alone, for a layer that computes its own output. The flags are the values."""
    query, key = (vectors.unflatten(-1, (heads, -1)).transpose(1, 2) for vectors in (query, key))
    flags = keywords[:, None, :, None].expand_as(key).to(key.dtype).contiguous()
    return F.scaled_dot_product_attention(query, key, flags)[..., 0].mean(1, dtype=torch.float32)


def _padded_heads(vectors: Tensor, heads: int) -> Tensor:
    return F.pad(vectors.unflatten(-1, (heads, -1)), (0, _PADDING)).transpose(1, 2)


def average_layers(maps: list[Tensor], latent_size: tuple[int, int]) -> Tensor:
    """Average the layers' (rows, cells) maps on the finest grid: (rows, 1, height, width)."""
    by_cells: dict[int, list[Tensor]] = defaultdict(list)
    for layer in maps:
        by_cells[layer.shape[1]].append(layer)
    finest = grid_of(max(by_cells), latent_size)
    # Resizing is linear, so the layers of one grid are summed first and resized once.
    sums = [
        resize(torch.stack(layers).sum(0).view(-1, 1, *grid_of(cells, latent_size)), finest)
        for cells, layers in by_cells.items()
    ]
    return torch.stack(sums).sum(0) / len(maps)


def grid_of(cells: int, latent_size: tuple[int, int]) -> tuple[int, int]:
    """The grid that has `cells` cells. Each level of a UNet halves the sides, rounding up."""
    height, width = latent_size
    while height * width > cells:
        height, width = -(-height // 2), -(-width // 2)
    if height * width != cells:
        raise AnagramError(
            f"An attention layer has {cells} cells, which no level of a {latent_size} latent has. "
            "Remove the model patch that resizes the UNet's layers."
        )
    return height, width


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize the last two axes. Aligned corners make this commute with every view."""
    rows = maps.reshape(-1, 1, *maps.shape[-2:])
    resized = F.interpolate(rows, size, mode="bilinear", align_corners=True)
    return resized.view(*maps.shape[:-2], *size)
