"""What a sampler tells the nodes after it, on the LATENT."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.method.finishing import finished
from ..anagram_core.method.routes import Codec, PixelRoute, Route
from ..anagram_core.scores import side_by_side
from ..anagram_core.settings import Settings
from ..anagram_core.views import View
from .host.codec import still
from .host.filed import RUNS

RUN = "anagram_run"


@dataclass(frozen=True)
class Run:
    route: Route  # with no codec
    samples: Tensor  # the LATENT's, as the sampler gave them
    seen: Tensor  # each view's own last latent, in the same scale: (views, batch, ...)
    own_maps: Tensor | None  # the last step's, in the views' frames, if the model has any
    wordings: tuple[str, ...]  # each view's prompt, or "" where the stock encoder was used
    losses: dict[int, Tensor] = field(default_factory=dict)
    conditionings: tuple[Any, ...] = ()  # with their negatives, for a second pass

    @property
    def views(self) -> tuple[View, ...]:
        return self.route.views

    @property
    def settings(self) -> Settings:
        return self.route.settings

    @property
    def maps(self) -> Tensor | None:
        """(views, batch, 1, grid height, grid width), in the picture's frame."""
        return None if self.own_maps is None else self.route.gather(self.own_maps)

    @property
    def shares(self) -> Tensor | None:
        """The fusion weights, like `maps`."""
        maps = self.own_maps
        return None if maps is None else self.route.shares(maps, maps).expand_as(maps)

    @property
    def side_by_side(self) -> Tensor | None:
        return None if (maps := self.maps) is None else side_by_side(maps)

    def pictures(self, samples: Tensor, codec: Codec, finish: bool = True) -> Tensor:
        """Decode a LATENT's samples, which other nodes may have changed since the run."""
        route, samples = replace(self.route, codec=codec), still(samples)
        if isinstance(route, PixelRoute) and torch.equal(samples, still(self.samples)):
            pictures = route.picture(self.seen, self.own_maps)
        else:
            pictures = route.picture(route.seen_in(samples), None)
        settings = self.settings if finish else self.settings.unfinished
        return finished(pictures, settings.contrast, settings.brightness)

    def only(self, pictures: list[int]) -> "Run":
        return replace(
            self,
            samples=self.samples[pictures],
            seen=self.seen[:, pictures],
            own_maps=None if self.own_maps is None else self.own_maps[:, pictures],
            losses={step: values[..., pictures] for step, values in self.losses.items()},
        )

    def after(self, move: View) -> "Run":
        """The run of a latent that has been moved, with views that still show their subjects."""
        views = tuple(move.inverse.then(view) for view in self.views)
        route = replace(self.route, views=views)
        return replace(self, route=route, samples=move.carry(self.samples))


def found_run(latent: dict[str, Any]) -> Run | None:
    # A stock sampler copies an earlier run's key from its input, so the table comes first.
    return RUNS.get(latent["samples"]) or latent.get(RUN)


def run_of(latent: dict[str, Any]) -> Run:
    if (run := found_run(latent)) is None:
        raise AnagramError(
            "This latent did not come from the Anagram Sampler, so its views are not known. "
            "Connect the Anagram Sampler's latent, or with the Anagram Guider the sampler's own "
            "`output`, or use the stock VAE Decode."
        )
    return run
