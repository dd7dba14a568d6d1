"""Attention-guided fusion: the views' predictions become views of one picture again.

Flips and turns, which only permute latent cells, are fused on latents, as in the paper. Any other
view goes through the VAE and is fused on pixels, as in LookingGlass (Chang et al.).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import AnagramError
from ..views import View
from .attention import resize
from .blending import blend
from .denoiser import VAE

_FLOOR = 1e-12  # where no view attends at all, they count equally


def attention_weights(maps: Tensor) -> Tensor:
    """(7): each place goes to the view whose subject is there. `maps` are in one frame."""
    means = maps.mean((-2, -1), keepdim=True)
    # A prompt with more keywords draws more attention everywhere, so the means are levelled.
    levelled = (maps - means + means[-1]).clamp(min=_FLOOR)
    return levelled / levelled.sum(0)


def to_views(views: Sequence[View], grid: Tensor) -> Tensor:
    """g: from the picture's frame to each view's, by geometry alone."""
    return torch.stack([view.carry(grid) for view in views])


def from_views(views: Sequence[View], grids: Tensor) -> Tensor:
    """g's inverse: from each view's frame to the picture's."""
    return torch.stack([view.carry_back(grid) for view, grid in zip(views, grids, strict=True)])


def coverage(carry: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
    """(height, width) in [0, 1]: where a view's `carry` or `carry_back` leaves no backdrop."""
    return carry(torch.ones(like.shape[-2:], device=like.device)).clamp(0, 1)


@dataclass(frozen=True)
class Fusion:
    """Fuses on latents."""

    views: tuple[View, ...]
    weights: tuple[float, ...]  # the user's, for each view
    by_attention: bool = True

    def fuse(
        self, denoised: Tensor, maps: Tensor | None, vae: VAE | None, last: bool = False
    ) -> Tensor:
        """Each view's version of the fused picture."""
        weights = self.weight_maps(maps, denoised)
        return to_views(self.views, (weights * from_views(self.views, denoised)).sum(0))

    def weight_maps(self, maps: Tensor | None, like: Tensor) -> Tensor:
        """Each view's weight at each place of the picture, at the size of `like`. They sum to 1."""
        pairs = zip(self.views, self.weights, strict=True)
        weights = torch.stack([weight * coverage(view.carry_back, like) for view, weight in pairs])
        weights = weights[:, None, None]
        if maps is not None and self.by_attention:
            maps = from_views(self.views, resize(maps, like.shape[-2:]))
            weights = weights * attention_weights(maps)
        return weights / weights.sum(0).clamp(min=1e-20)

    def decode(self, latents: Tensor, maps: Tensor | None, vae: VAE) -> Tensor:
        """(9): decode in every view and average, since a VAE does not commute with turning."""
        pairs = zip(self.views, _decoded(latents, vae), strict=True)
        return torch.stack([view.back(pixels) for view, pixels in pairs]).mean(0)

    def encode(self, pictures: Tensor, vae: VAE) -> Tensor:
        return to_views(self.views, vae.encode(pictures))

    def to_latent(self, latents: Tensor, maps: Tensor | None, vae: VAE | None) -> Tensor:
        """The picture's own latent, from the views' last ones."""
        return self.views[0].carry_back(latents[0])

    def from_latent(self, latent: Tensor, vae: VAE | None) -> Tensor:
        return to_views(self.views, latent)


@dataclass(frozen=True)
class PixelFusion(Fusion):
    """Fuses on pixels, so each of its methods needs the VAE."""

    detail: float = 0.0

    def fuse(
        self, denoised: Tensor, maps: Tensor | None, vae: VAE | None, last: bool = False
    ) -> Tensor:
        if last:  # `decode` blends them, so one more round trip would be wasted
            return denoised
        assert vae
        drawn = _decoded(denoised, vae)
        picture = self._blended(drawn, maps)
        # Where a view has only backdrop, it keeps what it drew.
        pairs = zip(self.views, drawn, strict=True)
        fused = [own.lerp(view.move(picture), coverage(view.carry, own)) for view, own in pairs]
        # A round trip loses a residual, so only the change between two round trips is taken.
        return denoised + _encoded(torch.stack(fused), vae) - _encoded(drawn, vae)

    def decode(self, latents: Tensor, maps: Tensor | None, vae: VAE) -> Tensor:
        return self._blended(_decoded(latents, vae), maps)

    def encode(self, pictures: Tensor, vae: VAE) -> Tensor:
        return _encoded(torch.stack([view.move(pictures) for view in self.views]), vae)

    def to_latent(self, latents: Tensor, maps: Tensor | None, vae: VAE | None) -> Tensor:
        assert vae
        return vae.encode(self.decode(latents, maps, vae))

    def from_latent(self, latent: Tensor, vae: VAE | None) -> Tensor:
        assert vae
        return self.encode(vae.decode(latent), vae)

    def _blended(self, drawn: Tensor, maps: Tensor | None) -> Tensor:
        weight_maps = self.weight_maps(maps, drawn)
        return blend(drawn, self.views, weight_maps, self.weights, self.detail).clamp(0, 1)


def _decoded(latents: Tensor, vae: VAE) -> Tensor:
    pictures = vae.decode(latents.flatten(0, 1)).unflatten(0, latents.shape[:2])
    if not pictures.isfinite().all():
        raise AnagramError(
            "The VAE overflowed, so the picture would be black. Lower the optimizer's rates, or "
            "start ComfyUI with --fp32-vae, or give the command --dtype fp32."
        )
    return pictures


def _encoded(pictures: Tensor, vae: VAE) -> Tensor:
    return vae.encode(pictures.flatten(0, 1)).unflatten(0, pictures.shape[:2])
