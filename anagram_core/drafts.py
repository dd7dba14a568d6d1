"""Choosing where each view starts: from noises whose first drafts already look alike.

A few-step model draws a whole subject in one pass. So n drafts for each of two views cost 2n rows
and offer n * n pairings, of which the closest is half an anagram already.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .denoiser import Denoiser
from .guidance import Guidance
from .noise import Noise
from .settings import Settings
from .text import Prompts

_CELLS_A_PASS = 4 * 64 * 64  # for each view


def starting_latents(
    denoiser: Denoiser,
    prompts: Prompts,
    sigma: float,
    noise: Noise,
    settings: Settings,
    tries: int = 1,
) -> Tensor:
    """Each view's first latent, for so many tries at each picture: (views, tries, batch, ...)."""
    scale = (sigma**2 + 1) ** 0.5 if settings.scaled_start else 1
    if settings.drafts == 1:
        starts = scale * noise(tries)
        return starts.expand(len(prompts.views), *starts.shape)
    unguided = Guidance(denoiser, prompts, sigma, cfg=1.0)
    return matched_starts(unguided, scale * noise(max(settings.drafts, tries)), tries)


def matched_starts(guidance: Guidance, starts: Tensor, tries: int) -> Tensor:
    """From (drafts, batch, ...) noisy latents, choose one for each view and try, best first."""
    at_once = max(1, _CELLS_A_PASS // starts[0, :, 0].numel())
    parts = [part.flatten(0, 1) for part in starts.split(at_once)]
    drafts = torch.cat([z - guidance.sigma * guidance.estimate(z).noise for z in parts], dim=1)
    chosen = closest_drafts(drafts.unflatten(1, starts.shape[:2]), tries)
    return starts[chosen, torch.arange(starts.shape[1], device=starts.device)]


def closest_drafts(drafts: Tensor, count: int) -> Tensor:
    """The most alike of (views, drafts, batch, ...) clean latents: (views, count, batch) indices.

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
    best = teams.norm(dim=-1).topk(count).indices
    return torch.stack(members).take_along_dim(best[None], dim=2).mT
