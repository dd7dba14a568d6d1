"""Routes: how the views' own predictions become views of one picture again.

A view that only permutes latent cells can be undone on the latent. Any other must go through the
VAE and be undone on pixels, as in LookingGlass (Chang et al.). Latents and maps here are stacked,
(views, batch, channels, height, width), and each is in its own view's frame.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..errors import AnagramError
from ..settings import Settings
from ..views import Negate, View, check_fit
from .attention import resize
from .blending import blend
from .fitting import fitted
from .fusion import fusion_weights
from .noise import Noise


class Codec(Protocol):
    """A VAE. Pictures are (batch, 3, height, width) in [0, 1]."""

    def decode(self, latents: Tensor) -> Tensor: ...

    def encode(self, pictures: Tensor) -> Tensor: ...


class OwnPicture(NamedTuple):
    """What one view is held to, in place of what the model would draw there."""

    content: Tensor  # (1, 3, any height, any width) pixels; a Route holds it encoded
    strength: float


@dataclass(frozen=True)
class Route:
    """The route through latents."""

    views: tuple[View, ...]
    weights: tuple[float, ...]
    settings: Settings
    codec: Codec | None = None
    own: tuple[OwnPicture | None, ...] = ()

    def spread(self, grid: Tensor) -> Tensor:
        """From the picture's frame to each view's, by geometry alone."""
        return torch.stack([view.carry(grid) for view in self.views])

    def gather(self, grids: Tensor) -> Tensor:
        """From each view's frame to the picture's, by geometry alone."""
        return self._each(View.carry_back, grids)

    def noise(self, noise: Noise, count: int) -> Tensor:
        """(views, count, batch, ...). Views share a noise wherever that leaves it Gaussian."""
        shared = noise(count)
        size = shared.shape[-2:]
        return torch.stack(
            [
                polarity(view) * view.carry(shared) if _permutes(view, *size) else noise(count)
                for view in self.views
            ]
        )

    def held(self, cleans: Tensor) -> Tensor:
        """Clean predictions, drawn towards the user's own pictures."""
        if not any(self.own):
            return cleans
        return torch.stack(
            [
                clean.lerp(own.content.to(clean), own.strength) if own else clean
                for clean, own in zip(cleans, self.own, strict=True)
            ]
        )

    def shares(self, maps: Tensor | None, like: Tensor) -> Tensor:
        """Each view's say over each place of the picture, at the size of `like`. They sum to 1."""
        size = like.shape[-2], like.shape[-1]
        pairs = zip(self.views, self.weights, strict=True)
        says = torch.stack([weight * view.covers(*size, like.device) for view, weight in pairs])
        says = says[:, None, None]
        if maps is not None and self.settings.fusion == "attention":
            says = says * fusion_weights(self.gather(resize(maps, size)))
        return says / says.sum(0).clamp(min=1e-20)

    def agree(self, cleans: Tensor, maps: Tensor | None) -> Tensor:
        """Fuse the views' clean predictions, and give each view its version of the result."""
        return self.spread((self.shares(maps, cleans) * self.gather(self.held(cleans))).sum(0))

    def conclude(self, cleans: Tensor, maps: Tensor | None) -> Tensor:
        """The last step's `agree`: what `picture` and `latent` start from."""
        return self.agree(cleans, maps)

    def picture(self, seen: Tensor, maps: Tensor | None) -> Tensor:
        """Decode in every view and average, since a VAE does not commute with turning."""
        return self._each(View.back, self._decoded(seen)).mean(0)

    def latent(self, seen: Tensor, maps: Tensor | None) -> Tensor:
        """The latent of the picture itself."""
        return self.views[0].carry_back(seen[0])

    def seen_in(self, latent: Tensor) -> Tensor:
        """Each view's latent, from that of a picture."""
        return self.spread(latent)

    def encoded(self, pictures: Tensor) -> Tensor:
        """Each view's latent, from a picture's pixels."""
        return self.spread(self._vae.encode(pictures))

    @property
    def _vae(self) -> Codec:
        assert self.codec is not None
        return self.codec

    def _each(self, move: Callable[[View, Tensor], Tensor], grids: Tensor) -> Tensor:
        return torch.stack([move(view, grid) for view, grid in zip(self.views, grids, strict=True)])

    def _decoded(self, latents: Tensor) -> Tensor:
        pictures = self._vae.decode(latents.flatten(0, 1)).unflatten(0, latents.shape[:2])
        if not pictures.isfinite().all():
            raise AnagramError(
                "The VAE overflowed, so the picture would be black. Run the VAE in fp32, or lower "
                "the optimizer's rates."
            )
        return pictures


class PixelRoute(Route):
    """The route through the VAE."""

    def agree(self, cleans: Tensor, maps: Tensor | None) -> Tensor:
        cleans = self.held(cleans)
        drawn = self._decoded(cleans)
        picture = self._blended(drawn, maps)
        height, width = picture.shape[-2:]
        # Where a view has only backdrop, it keeps what it drew.
        shown = torch.stack(
            [
                own.lerp(view.move(picture), view.shows(height, width, own.device))
                for view, own in zip(self.views, drawn, strict=True)
            ]
        )
        # A round trip loses a residual, so only the change between two round trips is taken.
        return cleans + self._encoded(shown) - self._encoded(drawn)

    def conclude(self, cleans: Tensor, maps: Tensor | None) -> Tensor:
        return self.held(cleans)  # `picture` blends them, so one more round trip would be wasted

    def picture(self, seen: Tensor, maps: Tensor | None) -> Tensor:
        return self._blended(self._decoded(seen), maps)

    def latent(self, seen: Tensor, maps: Tensor | None) -> Tensor:
        return self._vae.encode(self.picture(seen, maps))

    def seen_in(self, latent: Tensor) -> Tensor:
        return self.encoded(self._vae.decode(latent))

    def encoded(self, pictures: Tensor) -> Tensor:
        return self._encoded(torch.stack([view.move(pictures) for view in self.views]))

    def _encoded(self, pictures: Tensor) -> Tensor:
        return self._vae.encode(pictures.flatten(0, 1)).unflatten(0, pictures.shape[:2])

    def _blended(self, drawn: Tensor, maps: Tensor | None) -> Tensor:
        shares = self.shares(maps, drawn)
        return blend(drawn, self.views, shares, self.weights, self.settings.detail).clamp(0, 1)


def route_for(
    views: Sequence[View],
    weights: Sequence[float],
    size: tuple[int, int],
    codec: Codec | None,
    settings: Settings,
    pictures: Sequence[OwnPicture | None] = (),
) -> Route:
    """The route that suits the views, for a picture of this width and height."""
    check_fit(views, *size)
    needs = [f"the view {view.label}" for view in views if not view.keeps_grid(*size)]
    needs += ["the route pixels"] * (settings.route == "pixels")
    # A puzzle of whole cells can do without a VAE, but its cells decode badly among strangers.
    gains = codec is not None and not all(view.is_symmetry for view in views)
    kind = PixelRoute if needs or gains else Route
    needs += ["your own picture"] * any(pictures)
    if codec is None and needs:
        raise AnagramError(f"A VAE is needed for {needs[0]}. Connect the model's VAE to `vae`.")
    own = tuple(
        each._replace(content=codec.encode(fitted(each.content, size))) if each and codec else None
        for each in pictures
    )
    return kind(tuple(views), tuple(weights or [1.0] * len(views)), settings, codec, own)


def polarity(view: View) -> int:
    """-1 if the view swaps light and dark, which roughly negates a latent's variations too."""
    return (-1) ** sum(isinstance(step, Negate) for step in view.steps)


@lru_cache(64)
def _permutes(view: View, height: int, width: int) -> bool:
    cells = torch.arange(1.0, height * width + 1)
    return view.carry(cells.view(height, width)).flatten().sort().values.equal(cells)
