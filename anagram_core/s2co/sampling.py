"""The sampling loop: one picture, denoised under every view's prompt at once."""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import AnagramError
from ..settings import Settings
from .denoiser import VAE, GuidedModel
from .fusion import Fusion, to_views
from .noise import Noise, noise_for
from .optimize import Objective, optimize
from .result import Result
from .search import best_start, draft_passes

Progress = Callable[[int, int, Tensor | None], None]
"""Told the passes done, the passes in all, and after each step the denoised picture's latent."""


class InitLatents(NamedTuple):
    """A picture to start from."""

    latents: Tensor  # each view's
    mask: Tensor | None  # (batch, 1, height, width), in the picture's frame: 1 is painted anew


@torch.no_grad()
def sample(
    model: GuidedModel,
    fusion: Fusion,
    vae: VAE | None,
    settings: Settings,
    sigmas: Sequence[float],
    noise: Noise,
    init: InitLatents | None = None,
    progress: Progress = lambda done, total, denoised: None,
) -> Result:
    views, steps = fusion.views, len(sigmas) - 1
    starts = noise_for(views, noise, settings.drafts)
    iterations = sum(map(settings.optimizer.iterations_at, range(steps)))
    passes = len(draft_passes(starts)) + steps + iterations
    done = count(1)

    def tick(denoised: Tensor | None = None) -> None:
        progress(next(done), passes, denoised)

    # Start from noise. The published recipe does not scale it to the first sigma.
    if init and settings.denoise < 1:
        starts = init.latents[:, None] + sigmas[0] * starts
    elif settings.scales_start:
        starts = (sigmas[0] ** 2 + 1) ** 0.5 * starts
    x = best_start(model, views, starts, sigmas[0], tick)
    latents, attention, losses = [], [], {}
    diverged = torch.zeros(x.shape[1], dtype=torch.bool, device=x.device)

    for step, (sigma, sigma_next) in enumerate(pairwise(sigmas)):
        # Denoise each view (1, 2, 3). In the first steps, optimize on the way (4, 5, 6).
        cfg = settings.cfg if step < settings.guided_steps else 1.0
        if settings.optimizer.iterations_at(step):
            objective = Objective(model, views, settings.optimizer, x, sigma, cfg)
            x, denoised, maps, losses[step], failed = optimize(objective, tick)
            diverged |= failed
        else:
            denoised, maps = model(x, sigma, cfg)
        _check_finite(denoised)
        if init and init.mask is not None:
            denoised = init.latents.lerp(denoised, to_views(views, init.mask))

        # Fuse the views into one picture (7).
        fused = fusion.fuse(model.own.blend_into(denoised), maps, vae, last=not sigma_next)

        # Step down towards it (8).
        if sigma_next:
            # A few-step model would finish the stronger subject and drop the other. So each view
            # may keep a part of its own prediction, less at every step.
            target = fused.lerp(denoised, settings.independence * (1 - step / (steps - 1)))
            fresh = noise_for(views, noise, 1)[:, 0]
            x = euler_step(x, target, fresh, sigma, sigma_next, settings.stepping)
        else:
            x = fused
        latents.append(x)
        attention.append(maps)
        tick(views[0].carry_back(fused[0]))
    return Result(fusion, settings, torch.stack(latents), torch.stack(attention), diverged, losses)


def euler_step(
    x: Tensor, denoised: Tensor, noise: Tensor, sigma: float, sigma_next: float, stepping: str
) -> Tensor:
    """(8): keep the old noise down to one level, then add fresh noise up to the next."""
    sigma_down = {"ancestral": sigma_next**2 / sigma, "euler": sigma_next, "renoise": 0}[stepping]
    sigma_up = max(sigma_next**2 - sigma_down**2, 0) ** 0.5
    return denoised + sigma_down / sigma * (x - denoised) + sigma_up * noise


def _check_finite(denoised: Tensor) -> None:
    if not denoised.isfinite().all():
        raise AnagramError(
            "The model's predictions overflowed. Lower cfg and the optimizer's rates, or run the "
            "model in bf16: start ComfyUI with --bf16-unet, or give the command --dtype bf16."
        )
