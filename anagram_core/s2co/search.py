"""Choosing where each view starts: from noises whose first drafts look alike. Not in the paper.

A few-step model draws a whole subject in one pass. So n drafts for each of two views cost 2n rows
and offer n * n pairings, of which the closest is half an anagram already.
"""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..views import View
from .denoiser import GuidedModel
from .fusion import from_views
from .noise import polarity

# For each view. A CPU gains nothing from longer passes, and progress is told between them.
_CELLS_PER_PASS, _CELLS_PER_CPU_PASS = 4 * 64 * 64, 32 * 64


def draft_passes(starts: Tensor) -> Sequence[Tensor]:
    """The noisy latents of each pass. With one draft there is no choice, so no pass."""
    if starts.shape[1] == 1:
        return ()
    cells = _CELLS_PER_CPU_PASS if starts.is_cpu else _CELLS_PER_PASS
    return starts.split(max(1, cells // starts[0, 0, :, 0].numel()), dim=1)


def best_start(
    model: GuidedModel,
    views: Sequence[View],
    starts: Tensor,
    sigma: float,
    tick: Callable[[], None] = lambda: None,
) -> Tensor:
    """From (views, drafts, batch, ...) noisy latents, choose a draft for each view."""
    parts = []
    for x in draft_passes(starts):
        parts.append(model(x.flatten(1, 2), sigma, cfg=1)[0])
        tick()
    if not parts:
        return starts[:, 0]
    denoised = torch.cat(parts, dim=1)
    layouts = zip(views, from_views(views, model.own.blend_into(denoised)), strict=True)
    drafts = torch.stack([polarity(view) * layout for view, layout in layouts])
    chosen = closest_drafts(drafts.unflatten(1, starts.shape[1:3]))
    return starts.take_along_dim(chosen[:, None, :, None, None, None], dim=1)[:, 0]


def closest_drafts(drafts: Tensor) -> Tensor:
    """Of (views, drafts, batch, ...) clean latents, the most alike, as (views, batch) indices.

    Each draft of the first view starts a team, which takes the best fitting draft of each further
    view in turn. For two views that tries every pairing.
    """
    shapes = F.normalize((drafts - drafts.mean((-2, -1), keepdim=True)).flatten(3), dim=-1)
    teams, *others = shapes.transpose(1, 2)  # each (batch, drafts, numbers)
    members = [torch.arange(teams.shape[1], device=drafts.device).expand(teams.shape[:2])]
    for other in others:
        members.append((teams @ other.mT).argmax(-1))
        teams = teams + other.take_along_dim(members[-1][..., None], dim=1)
    # Unit vectors add up to more, the more alike they are.
    best = teams.norm(dim=-1).argmax(-1)
    return torch.stack(members).take_along_dim(best[None, :, None], dim=2)[..., 0]
