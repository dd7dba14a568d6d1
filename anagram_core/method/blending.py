"""One picture, from what each view drew."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..views import View
from .finishing import stretched

_COARSEST_SIDE = 8


def blend(
    drawn: Tensor, views: Sequence[View], shares: Tensor, weights: Sequence[float], detail: float
) -> Tensor:
    """`drawn` is (views, batch, 3, height, width), each in its own frame.

    The sharpest views share the whole picture. Then each hybrid view, from the finest to the
    coarsest, puts its own in place of the part that its filter lets through.
    """
    sharpest, *filters = sorted({view.coarseness for view in views})
    base = [at for at, view in enumerate(views) if view.coarseness == sharpest]
    base_weight = sum(weights[at] for at in base) / len(base)
    turned_back = torch.stack([views[at].back(drawn[at]) for at in base])
    picture = pyramid_blend(turned_back, shares[base], detail)
    for coarseness in filters:
        changes = [
            view.claim(stretched(own, weight / base_weight)) - view.claim(view.move(picture))
            for view, own, weight in zip(views, drawn, weights, strict=True)
            if view.coarseness == coarseness
        ]
        picture = picture + torch.stack(changes).mean(0)
    return picture


def pyramid_blend(pictures: Tensor, shares: Tensor, detail: float) -> Tensor:
    """Average band by band, leaning by `detail` to the view that has more to show there.

    A plain average halves each line that only one view has, and so washes the picture out.
    """
    shares = shares + 1e-20  # where no view has a say, all have the same
    shares = shares / shares.sum(0)
    mean = (shares * pictures).sum(0)
    if len(pictures) == 1 or not detail or min(pictures.shape[-2:]) < 2 * _COARSEST_SIDE:
        return mean
    # A warp's backdrop is no part of the picture, so its rim must not count as a line.
    pictures = torch.where(shares > 1e-15, pictures, mean)
    coarse = _halved(pictures)
    band = pictures - _resized(coarse, pictures)
    strength = shares * band.abs()
    strongest = (strength * band).sum(0) / strength.sum(0).clamp(min=1e-12)
    rest = pyramid_blend(coarse, _halved(shares), detail)
    return _resized(rest, pictures) + (shares * band).sum(0).lerp(strongest, detail)


def _halved(grids: Tensor) -> Tensor:
    return _resized(grids, grids[..., ::2, ::2])


def _resized(grids: Tensor, like: Tensor) -> Tensor:
    resized = F.interpolate(grids.flatten(0, -4), like.shape[-2:], mode="bilinear", antialias=True)
    return resized.unflatten(0, grids.shape[:-3])
