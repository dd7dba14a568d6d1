"""Structure-semantic co-optimization: gradient descent on the null text and the latent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..settings import Optimizer
from ..views import View
from .conditioning import cycled
from .denoiser import GuidedModel
from .fusion import to_views
from .losses import semantic_loss, structure_loss
from .safeguards import Point, Safeguards, polyak_step, scaled_gradients


def gradient_step(point: Point, settings: Optimizer) -> tuple[Tensor, Tensor]:
    """(6): plain gradient descent. With the published settings, the rest changes nothing."""
    shift = point.shift - settings.latent_rate * point.shift_gradient
    null = point.null - settings.null_rate * point.null_gradient
    return shift, null


def optimize(objective: "Objective", tick: Callable[[], None]) -> "Optimized":
    """Descend from the views' latents and a fresh null text. Each picture descends on its own."""
    settings, x, model = objective.settings, objective.x, objective.model
    shift, null = torch.zeros_like(x[:1]), cycled(model.uncond.embedding, x.shape[1])
    guard = Safeguards(settings.backtrack, objective.sigma, x)

    for _ in range(settings.iterations):
        point = guard.accept(objective(shift, null))
        shift, null = guard.limit(*gradient_step(_rescaled(point, objective), settings))
        tick()

    if settings.step_rule == "polyak":  # its steps are long, so look where the last one led
        point = guard.accept(objective(shift, null, differentiate=False))
        shift = point.shift
    # As published, the last noise prediction serves for the latent as moved once more.
    moved = to_views(objective.views, shift[0])
    return Optimized(x + moved, point.denoised + moved, point.maps, guard.losses, guard.diverged)


class Optimized(NamedTuple):
    x: Tensor
    denoised: Tensor
    maps: Tensor
    losses: Tensor  # (iterations, 2, batch): structure and semantic
    diverged: Tensor  # (batch,)


@dataclass(frozen=True)
class Objective:
    """The losses at one noise level, and their gradients."""

    model: GuidedModel
    views: Sequence[View]
    settings: Optimizer
    x: Tensor
    sigma: float
    cfg: float

    def __call__(self, shift: Tensor, null: Tensor, differentiate: bool = True) -> Point:
        settings, sigma = self.settings, self.sigma
        shift, null = (tensor.detach().requires_grad_(differentiate) for tensor in (shift, null))
        with torch.set_grad_enabled(differentiate):
            denoised, maps = self._denoise(to_views(self.views, shift[0]), null)
            layouts = self.model.own.blend_into(denoised)
            structure = structure_loss(layouts, self.views, settings.percentile, settings.low_pass)
            layers = self.model.denoiser.attention_layers if settings.sum_layers else 1
            semantic = semantic_loss(maps * layers)
            weighted = settings.structure_weight * structure, settings.semantic_weight * semantic
            loss = weighted[0] + weighted[1]
            if settings.routing == "joint":
                gradients = scaled_gradients(loss, [(denoised, sigma), (maps, 1)], [shift, null])
            else:
                gradients = scaled_gradients(weighted[1], [(maps, 1)], [shift])
                gradients += scaled_gradients(weighted[0], [(denoised, sigma)], [null])
        found = shift, null, denoised, maps, torch.stack([structure, semantic, loss]), *gradients
        return Point(*(tensor.detach() for tensor in found))

    def _denoise(self, moved: Tensor, null: Tensor) -> tuple[Tensor, Tensor]:
        """The move is taken off the prediction again: all views share it, so it aligns nothing."""
        model = replace(self.model, uncond=replace(self.model.uncond, embedding=null))
        x, sigma, cfg = self.x + moved, self.sigma, self.cfg
        if self.settings.routing == "joint":
            denoised, maps = model(x, sigma, cfg)
            return denoised - moved, maps
        # Two graphs that share nothing, so that each loss runs back through half of the rows.
        ((cond, attention),) = model.denoiser.denoise(x, sigma, model.cond)
        assert attention is not None
        x, cond = x.detach(), cond.detach()
        uncond = cond if cfg == 1 else model.denoiser.denoise(x, sigma, model.uncond)[0].denoised
        return model.denoiser.guide(x, sigma, cond, uncond, cfg) - moved.detach(), attention


def _rescaled(point: Point, objective: Objective) -> Point:
    """`point`, with its gradients as the step rule takes them."""
    shift, null = point.shift_gradient, point.null_gradient
    if objective.settings.step_rule == "polyak":
        shift, null = (polyak_step(point.losses[2], gradient) for gradient in (shift, null))
    elif null.shape[2] == 1:
        # One vector stands for a prompt's worth of equal tokens, and has all their gradients.
        null = null / objective.model.cond.tokens
    return point._replace(shift_gradient=shift, null_gradient=null)
