"""What keeps gradient descent from spoiling a picture. None of this is in the paper.

Every tensor here has the batch as its second axis, and each picture is treated on its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_RETREAT = 0.25  # how much shorter the step after a failed one is
_MAX_MOVE = 2  # a latent moved by more than this many noise levels holds no picture
_MAX_RISE = 10  # a structure loss that grows by more than this factor has diverged
_PEAK_GRADIENT = 16  # far from both ends of fp16's range


class Point(NamedTuple):
    """A place that the optimizer has tried, and what it found there."""

    shift: Tensor  # how far the picture's latent has moved: (1, batch, channels, height, width)
    null: Tensor  # the null text's embeddings
    denoised: Tensor  # less the shift
    maps: Tensor
    losses: Tensor  # (3, batch): structure, semantic, and their weighted sum
    shift_gradient: Tensor
    null_gradient: Tensor


class Safeguards:
    """Undoes a step that fails, and shortens those after it."""

    def __init__(self, backtrack: bool, sigma: float, x: Tensor) -> None:
        self._backtrack, self._reach = backtrack, _MAX_MOVE * (sigma**2 + 1) ** 0.5
        self._length = x.new_ones(x.shape[1])
        self._overshot = torch.zeros_like(self._length, dtype=torch.bool)
        self._losses: list[Tensor] = []

    def accept(self, trial: Point) -> Point:
        """`trial`, or the point before it if it overflowed or, when backtracking, is worse."""
        last = self._point if self._losses else trial
        good = trial.losses[2].isfinite()
        self._overshot |= ~good
        if self._backtrack:
            good &= trial.losses[2] <= last.losses[2]
        self._length = torch.where(good, self._length, self._length * _RETREAT)
        self._point: Point = Point(*(_where(good, *both) for both in zip(trial, last, strict=True)))
        self._losses.append(self._point.losses[:2])
        return self._point

    def limit(self, shift: Tensor, null: Tensor) -> tuple[Tensor, Tensor]:
        """Go from the accepted point towards these. Stay there if that would be too far."""
        point = self._point
        shift = point.shift.lerp(shift, _shaped(self._length, shift))
        null = point.null.lerp(null, _shaped(self._length, null))
        good = (_root_mean_square(shift) <= self._reach) & _root_mean_square(null).isfinite()
        self._overshot |= ~good
        self._length = torch.where(good, self._length, self._length * _RETREAT)
        return _where(good, shift, point.shift), _where(good, null, point.null)

    @property
    def losses(self) -> Tensor:
        return torch.stack(self._losses)

    @property
    def diverged(self) -> Tensor:
        return self._overshot | (self._losses[-1][0] > _MAX_RISE * self._losses[0][0])


def polyak_step(loss: Tensor, gradient: Tensor) -> Tensor:
    """The step that would bring the loss to 0 if it went on falling as it starts to."""
    length = loss.abs() / _by_picture(gradient).square().sum(1).clamp(min=1e-20)
    return _shaped(length, gradient) * gradient


def scaled_gradients(
    loss: Tensor, outputs: Sequence[tuple[Tensor, float]], inputs: Sequence[Tensor]
) -> list[Tensor]:
    """The gradients of a loss of the model's outputs, with loss scaling so that fp16 holds them.

    Each output comes with the factor by which its gradient grows before it enters the network.
    """
    if not loss.requires_grad:
        return [torch.zeros_like(tensor) for tensor in inputs]
    tensors, factors = zip(*outputs, strict=True)
    upstream = torch.autograd.grad(loss.sum(), tensors)
    peaks = [f * _by_picture(g).abs().amax(1) for f, g in zip(factors, upstream, strict=True)]
    scale = _PEAK_GRADIENT / torch.stack(peaks).amax(0).clamp(min=1e-20)
    scaled = [gradient * _shaped(scale, gradient) for gradient in upstream]
    gradients = torch.autograd.grad(tensors, inputs, scaled, materialize_grads=True)
    return [gradient / _shaped(scale, gradient) for gradient in gradients]


def _by_picture(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, 1).flatten(1)


def _root_mean_square(tensor: Tensor) -> Tensor:
    return _by_picture(tensor).square().mean(1).sqrt()


def _shaped(per_picture: Tensor, like: Tensor) -> Tensor:
    return per_picture.view(-1, *[1] * (like.ndim - 2))


def _where(per_picture: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    return torch.where(_shaped(per_picture, if_true), if_true, if_false)
