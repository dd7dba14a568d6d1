"""Structure-semantic co-optimization: gradient steps on the null text and the latent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import is_out_of_memory
from ..runtime.recovery import release_failed_pass
from .guidance import Estimate, Guidance
from .losses import semantic_loss, structure_loss
from .routes import Route
from .text import cycled

_RETREAT = 0.25  # how much shorter the step after a failed one is
_MAX_MOVE = 2  # a latent moved by more than this many noise levels holds no picture
_MAX_RISE = 10  # a structure loss that grows by more than this factor has diverged
_PEAK_GRADIENT = 16  # far from both ends of fp16's range


class Point(NamedTuple):
    """A place that the optimizer has tried. The second axis of each is the batch."""

    latent: Tensor  # how far the picture's latent has moved: (1, batch, channels, height, width)
    null: Tensor
    noise: Tensor
    maps: Tensor
    losses: Tensor  # (3, batch): structure, semantic, and their weighted sum
    latent_gradient: Tensor
    null_gradient: Tensor


class Optimized(NamedTuple):
    seen: Tensor
    estimate: Estimate
    losses: Tensor  # (iterations, 2, batch): structure and semantic
    diverged: Tensor  # (batch,)


def optimize(guidance: Guidance, route: Route, seen: Tensor, tick: Callable[[], None]) -> Optimized:
    """Descend from the views' latents and a fresh null. Each picture descends on its own."""
    objective, settings = Objective(guidance, route, seen), route.settings.optimizer
    latent = torch.zeros_like(seen[:1])
    null = cycled(guidance.prompts.null.embedding, seen.shape[1])
    reach = _MAX_MOVE * (guidance.sigma**2 + 1) ** 0.5
    stride = seen.new_ones(seen.shape[1])
    diverged = torch.zeros_like(stride, dtype=torch.bool)
    history: list[Tensor] = []
    point = None

    # Polyak's steps are long, so one more pass, with no gradient, looks where the last one led.
    looks_again = settings.step_rule == "polyak"
    for iteration in range(settings.iterations + looks_again):
        only_looks = iteration == settings.iterations
        trial = objective.evaluate(latent, null, differentiate=not only_looks)
        point = point or trial
        sound = trial.losses[2].isfinite()
        accepted = sound & (trial.losses[2] <= point.losses[2]) if settings.backtrack else sound
        point = Point(*(_choose(accepted, *both) for both in zip(trial, point, strict=True)))
        history.append(point.losses[:2])
        diverged |= ~sound
        if only_looks:
            latent = point.latent
            break

        stride = torch.where(accepted, stride, stride * _RETREAT)
        latent_step, null_step = objective.steps(point)
        latent = point.latent - _times(stride, latent_step)
        null = point.null - _times(stride, null_step)
        near = (_root_mean_square(latent) <= reach) & _root_mean_square(null).isfinite()
        latent, null = _choose(near, latent, point.latent), _choose(near, null, point.null)
        stride = torch.where(near, stride, stride * _RETREAT)
        diverged |= ~near
        tick()

    assert point is not None
    diverged |= history[-1][0] > _MAX_RISE * history[0][0]
    # With fixed steps, as published, the last estimate serves for a latent moved once more.
    estimate = Estimate(point.noise, point.maps)
    return Optimized(seen + route.spread(latent[0]), estimate, torch.stack(history), diverged)


class Objective:
    """The losses at one noise level, and their gradients."""

    def __init__(self, guidance: Guidance, route: Route, seen: Tensor) -> None:
        self.guidance, self.route, self.seen = guidance, route, seen
        self.settings = route.settings.optimizer

    def evaluate(self, latent: Tensor, null: Tensor, differentiate: bool = True) -> Point:
        variables = [x.detach().requires_grad_(differentiate) for x in (latent, null)]
        with torch.set_grad_enabled(differentiate):
            try:
                return self._evaluate(*variables)
            except RuntimeError as error:
                if not (is_out_of_memory(error) and self.guidance.denoiser.spare_memory()):
                    raise
                release_failed_pass(error)
            # Only out here is the failed pass's memory free again.
            return self._evaluate(*variables)

    def steps(self, point: Point) -> tuple[Tensor, Tensor]:
        """How far to move the latent and the null from `point`."""
        latent, null = point.latent_gradient, point.null_gradient
        if self.settings.step_rule == "polyak":
            latent, null = (_polyak(point.losses[2], gradient) for gradient in (latent, null))
        elif null.shape[2] == 1:
            # One vector stands for a prompt's worth of equal tokens, and has all their gradients.
            null = null / self.guidance.prompts.text.tokens
        return self.settings.latent_rate * latent, self.settings.null_rate * null

    def _evaluate(self, latent: Tensor, null: Tensor) -> Point:
        guidance, settings = self.guidance, self.settings
        null_text = replace(guidance.prompts.null, embedding=null)
        seen = self.seen + self.route.spread(latent[0])
        if settings.routing == "joint":
            noise, maps = guidance.estimate(seen, null_text)
        else:
            # Two graphs that share nothing, so that each loss runs back through half of the rows.
            still = seen.detach()
            (prompted,) = guidance.predict(seen, guidance.prompts.text)
            nulls = guidance.predict(still, null_text) if guidance.cfg != 1 else []
            prompted = prompted._replace(noise=prompted.noise.detach())
            noise, maps = guidance.combine(still, prompted, *nulls)

        layers = guidance.denoiser.attention_layers if settings.sum_layers else 1
        cleans = self.seen - guidance.sigma * noise  # but for the move, which all views share
        structure = structure_loss(cleans, self.route, settings.percentile, settings.low_pass)
        semantic = semantic_loss(maps * layers)
        weighted = settings.structure_weight * structure, settings.semantic_weight * semantic
        total = weighted[0] + weighted[1]
        if settings.routing == "joint":
            gradients = _gradients(total, (noise, maps), (latent, null))
        else:
            gradients = _gradients(weighted[1], (maps,), (latent,))
            gradients += _gradients(weighted[0], (noise,), (null,))
        found = latent, null, noise, maps, torch.stack([structure, semantic, total]), *gradients
        return Point(*(tensor.detach() for tensor in found))


def _gradients(loss: Tensor, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Differentiate a loss of the model's `outputs`, rescaled on the way to suit half precision."""
    if not loss.requires_grad:
        return [torch.zeros_like(tensor) for tensor in inputs]
    upstream = torch.autograd.grad(loss.sum(), outputs)
    peak = torch.stack([_by_picture(gradient).abs().amax(1) for gradient in upstream]).amax(0)
    scale = _PEAK_GRADIENT / peak.clamp(min=1e-20)
    scaled = [_times(scale, gradient) for gradient in upstream]
    gradients = torch.autograd.grad(outputs, inputs, scaled, materialize_grads=True)
    return [_times(1 / scale, gradient) for gradient in gradients]


def _polyak(loss: Tensor, gradient: Tensor) -> Tensor:
    """The step that would bring the loss to 0 if it went on falling as it starts to."""
    return _times(loss.abs() / _by_picture(gradient).square().sum(1).clamp(min=1e-20), gradient)


def _by_picture(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, 1).flatten(1)


def _root_mean_square(tensor: Tensor) -> Tensor:
    return _by_picture(tensor).square().mean(1).sqrt()


def _spread(per_picture: Tensor, like: Tensor) -> Tensor:
    return per_picture.view(-1, *[1] * (like.ndim - 2))


def _times(per_picture: Tensor, tensor: Tensor) -> Tensor:
    return _spread(per_picture, tensor) * tensor


def _choose(per_picture: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    return torch.where(_spread(per_picture, if_true), if_true, if_false)
