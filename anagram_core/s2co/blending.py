"""Fusion on pixels: one picture, from what each view drew."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..views import View

FEATHER = 12  # pixels
_COARSEST_SIDE = 8
_BLACK = 0.02  # a JPEG's black is not quite 0


def blend(
    drawn: Tensor,
    views: Sequence[View],
    weight_maps: Tensor,
    weights: Sequence[float],
    detail: float,
) -> Tensor:
    """`drawn` is (views, batch, 3, height, width), each in its own frame.

    The sharpest views share the whole picture. Then each hybrid view, from the finest to the
    coarsest, puts its own in place of the part that its filter lets through.
    """
    sharpest, *filters = sorted({view.coarseness for view in views})
    base = [at for at, view in enumerate(views) if view.coarseness == sharpest]
    base_weight = sum(weights[at] for at in base) / len(base)
    turned_back = torch.stack([views[at].back(drawn[at]) for at in base])
    picture = pyramid_blend(turned_back, weight_maps[base], detail)
    for coarseness in filters:
        changes = [
            component(view, with_contrast(own, weight / base_weight))
            - component(view, view.move(picture))
            for view, own, weight in zip(views, drawn, weights, strict=True)
            if view.coarseness == coarseness
        ]
        picture = picture + torch.stack(changes).mean(0)
    return picture


def component(view: View, pictures: Tensor) -> Tensor:
    """What a hybrid view's filters let through, in the picture's frame (Factorized Diffusion)."""
    for step in reversed(view.steps):
        pictures = step.back(step.filter(pictures))
    return pictures


def with_contrast(pictures: Tensor, contrast: float) -> Tensor:
    """Each channel, about its own mean."""
    means = pictures.mean((-2, -1), keepdim=True)
    return means + contrast * (pictures - means)


def pasted(pictures: Tensor, start: Tensor, mask: Tensor, feather: int) -> Tensor:
    """`pictures` inside the mask, and `start` outside it, with no seam.

    A VAE shifts colours, so the two differ along the mask's edge. That difference is carried
    `feather` pixels inwards as it fades. Blurring the mask would let what it covers show through.
    """
    known = (mask < _BLACK).to(mask)
    difference, fade = known * (start - pictures), torch.zeros_like(mask)
    for _ in range(feather):
        near, spread = (F.avg_pool2d(each, 3, stride=1, padding=1) for each in (known, difference))
        difference = (spread / near.clamp(min=1 / 9)).lerp(difference, known)
        known = (near > 0).to(mask)
        fade += known / feather
    return start.lerp((pictures + fade * difference).clamp(0, 1), mask)


def pyramid_blend(pictures: Tensor, weights: Tensor, detail: float) -> Tensor:
    """Average band by band, leaning by `detail` to the view that has more to show there.

    A plain average halves each line that only one view has, and so washes the picture out.
    """
    weights = weights + 1e-20  # where all weigh nothing, they weigh the same
    weights = weights / weights.sum(0)
    mean = (weights * pictures).sum(0)
    if len(pictures) == 1 or not detail or min(pictures.shape[-2:]) < 2 * _COARSEST_SIDE:
        return mean
    # A warp's backdrop is no part of the picture, so its rim must not count as a line.
    pictures = torch.where(weights > 1e-15, pictures, mean)
    coarse = _halved(pictures)
    band = pictures - _resized(coarse, pictures)
    strength = weights * band.abs()
    strongest = (strength * band).sum(0) / strength.sum(0).clamp(min=1e-12)
    rest = pyramid_blend(coarse, _halved(weights), detail)
    return _resized(rest, pictures) + (weights * band).sum(0).lerp(strongest, detail)


def _halved(grids: Tensor) -> Tensor:
    return _resized(grids, grids[..., ::2, ::2])


def _resized(grids: Tensor, like: Tensor) -> Tensor:
    resized = F.interpolate(grids.flatten(0, -4), like.shape[-2:], mode="bilinear", antialias=True)
    return resized.unflatten(0, grids.shape[:-3])
