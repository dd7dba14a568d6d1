"""Telling illusions from ghosts: double exposures, in which both subjects show in both views.

A judge names both subjects of a ghost, so naming alone rewards them. The test needs no labels: it
is a linear probe on the judge's features, fitted on the model's own pictures and overlays of them.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..s2co.blending import with_contrast
from ..scoring.judge import Judge
from ..views import View

_CONTRASTS = 0.6, 1.6  # so that paleness alone makes no ghost, and contrast hides none
_LAYOUT = 16  # cells along a side, by which two pictures are alike
_RIDGE = 0.1  # of the features' mean square length


@dataclass(frozen=True)
class GhostTest:
    weights: list[float]
    bias: float
    accuracy: float  # on each example, when that is left out of the fit

    @staticmethod
    def fit(judge: Judge, solids: Tensor, view: View) -> GhostTest:
        """`solids` are (count, 3, height, width) bytes, each painted from one prompt."""
        generator = torch.Generator().manual_seed(0)
        features = []
        for at, partner in enumerate(_partners(solids, view, generator)):
            own, other = solids[at, None] / 255, solids[partner, None] / 255
            pictures = torch.cat([view.back(own) if at % 2 else own, overlaid(own, other, view)])
            contrasts = torch.empty(2).uniform_(*_CONTRASTS, generator=generator).tolist()
            varied = torch.stack(list(map(with_contrast, pictures, contrasts, strict=True))).clamp(
                0, 1
            )
            features.append(judge.see_views(varied, (View(), view)).mean(1))
        return _ridge(torch.cat(features).double(), torch.tensor([-1.0, 1.0]).repeat(len(solids)))

    def __call__(self, features: Tensor) -> Tensor:
        """Which are ghosts, from what the judge sees: (pictures, views, width)."""
        return features.mean(1) @ torch.tensor(self.weights) + self.bias > 0


def overlaid(first: Tensor, second: Tensor, view: View) -> Tensor:
    """Two pictures at half opacity, the second so that `view` shows it upright."""
    return (first + view.back(second)) / 2


def _partners(solids: Tensor, view: View, generator: torch.Generator) -> list[int]:
    """For half of the pictures any other, and for half the one that lies best on it."""

    def layouts(moved: View) -> Tensor:
        small = [F.adaptive_avg_pool2d(moved.back(each / 255), _LAYOUT) for each in solids.split(1)]
        return torch.cat(small).flatten(1)

    count = len(solids)
    closest = torch.cdist(layouts(View()), layouts(view)).fill_diagonal_(torch.inf).argmin(1)
    others = (torch.arange(count) + torch.randint(1, count, (count,), generator=generator)) % count
    return torch.where(torch.arange(count) % 4 < 2, closest, others).tolist()


def _ridge(features: Tensor, labels: Tensor) -> GhostTest:
    mean = features.mean(0)
    centred = features - mean
    kernel = centred @ centred.T
    scale = kernel.diagonal().mean()
    # The added constant fits the mean, so that leaving an example out does not shift that.
    inverse = torch.linalg.inv(kernel + scale + _RIDGE * scale * torch.eye(len(kernel)))
    dual = inverse @ labels.double()
    weights, left_out = centred.T @ dual, labels - dual / inverse.diagonal()
    accuracy = float((left_out * labels > 0).float().mean())
    return GhostTest(weights.tolist(), float(scale * dual.sum() - mean @ weights), accuracy)
