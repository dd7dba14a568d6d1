"""Prompts that are held to an area, a mask or a range of steps, as the host runs them."""

from collections.abc import Sequence
from typing import Any

import comfy.samplers
import torch
import torch.nn.functional as F
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.s2co.attention import resize
from ..sockets import NAMED
from .parts import values_of

Entries = list[dict[str, Any]]  # a conditioning as the host's guider has processed it

LIMITS = {"area", "mask", "start_percent", "end_percent", "clip_start_percent", "clip_end_percent"}
SHARES = LIMITS | {"strength", "mask_strength", "set_area_to_bounds", "default"}


def is_unlimited(options: dict[str, Any]) -> bool:
    return LIMITS.isdisjoint(options)


def main_of(entries: Sequence[dict[str, Any]]) -> int:
    """Which entry speaks for the view: the first that covers it all, or else the first."""
    return next((at for at, options in enumerate(entries) if is_unlimited(options)), 0)


def check_coverage(prompt: Entries, null: Entries, x: Tensor, sigmas: Tensor) -> None:
    """Where no entry applies, the host would predict zeros."""
    for name, entries in ("prompt", prompt), ("negative prompt", null):
        if not entries or any(map(is_unlimited, entries)):
            continue
        for step, sigma in enumerate(sigmas[:-1], 1):
            regions = (comfy.samplers.get_area_and_mult(each, x, sigma[None]) for each in entries)
            shares = [_placed(region.mult, region.area, x) for region in regions if region]
            if not shares or not torch.stack(shares).sum(0).all():
                raise AnagramError(
                    f"A {name} is limited to an area, a mask or a range of steps, and does not "
                    f"cover its view at step {step}. Combine it with a conditioning for the rest."
                )


def keyword_map(
    maps: dict[Any, Tensor], entries: Entries, x: Tensor, sigma: Tensor
) -> Tensor | None:
    """One view's map, from those of its entries, by uuid. Keywords that were typed come first."""
    ran = [entry for entry in entries if entry["uuid"] in maps]
    named = [entry for entry in ran if any(values_of([[entry["cross_attn"], entry]], NAMED))]
    chosen = named or list(filter(is_unlimited, ran))[:1] or ran
    if not chosen:
        return None
    if len(chosen) == 1 and is_unlimited(chosen[0]):
        return maps[chosen[0]["uuid"]]
    weighted, shares = [], []
    for entry in chosen:
        found, region = maps[entry["uuid"]], comfy.samplers.get_area_and_mult(entry, x, sigma)
        share = region.mult.flatten(1, -3)[:, :1]
        weighted.append(_placed(share * resize(found, share.shape[-2:]), region.area, x))
        shares.append(_placed(share, region.area, x))
    whole = torch.stack(weighted).sum(0) / torch.stack(shares).sum(0).clamp(min=1e-6)
    return resize(whole, _like_grid(x.shape[-2:], share.shape[-2:], found.shape[-2:]))


def _placed(part: Tensor, area: Sequence[int] | None, x: Tensor) -> Tensor:
    """An area's last two numbers are its top and its left."""
    top, left = area[-2:] if area else (0, 0)
    below, right = x.shape[-2] - top - part.shape[-2], x.shape[-1] - left - part.shape[-1]
    return F.pad(part, (left, right, top, below))


def _like_grid(size: Sequence[int], area: Sequence[int], grid: Sequence[int]) -> tuple[int, ...]:
    """`size`, halved as often as the model halved `area` to come to `grid`."""
    while tuple(area) != tuple(grid):
        size, area = ([-(-side // 2) for side in sides] for sides in (size, area))
    return tuple(size)
