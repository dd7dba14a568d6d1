"""Choosing where each view starts: from noises whose first drafts already look alike.

A few-step model draws a whole subject in one pass. So n drafts for each of two views cost 2n rows
and offer n * n pairings, of which the closest is half an anagram already.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .guidance import Guidance
from .routes import Route, polarity

_CELLS_A_PASS = 4 * 64 * 64  # for each view


def matched_starts(guidance: Guidance, route: Route, starts: Tensor) -> Tensor:
    """From (views, drafts, batch, ...) noisy latents, choose a draft for each view."""
    if starts.shape[1] == 1:
        return starts[:, 0]
    at_once = max(1, _CELLS_A_PASS // starts[0, 0, :, 0].numel())
    parts = [part.flatten(1, 2) for part in starts.split(at_once, dim=1)]
    cleans = torch.cat([z - guidance.sigma * guidance.estimate(z).noise for z in parts], dim=1)
    layouts = zip(route.views, route.gather(route.held(cleans)), strict=True)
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
