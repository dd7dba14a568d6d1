"""What to paint. The nodes and Python both translate their inputs into a Job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..errors import AnagramError
from ..settings import Settings
from ..views import PIXELS_PER_CELL, View, check_views
from .blending import FEATHER
from .conditioning import Conditioning, OwnPicture, selected
from .rules import check_size, for_upscaling, suited_to, upscaled_size


class Prompt(NamedTuple):
    """What one view is to show."""

    view: View
    cond: Conditioning
    negative: Conditioning | None = None
    weight: float = 1.0
    picture: OwnPicture | None = None


class InitImage(NamedTuple):
    """What to start from. The batch cycles through the first axis of each tensor."""

    content: Tensor  # pixels of any size, as bytes or in [0, 1]; or a latent of the job's size
    mask: Tensor | None = None  # (pictures, 1, any height, any width): 1 is painted anew
    is_latent: bool = False
    original: Tensor | None = None  # what the mask kept in `content`, before that was shrunk
    feather: int = FEATHER

    def select(self, pictures: Sequence[int]) -> "InitImage":
        tensors: dict[str, Any] = {
            name: selected(value, pictures)
            for name, value in self._asdict().items()
            if isinstance(value, Tensor) and len(value) > 1
        }
        return self._replace(**tensors)


@dataclass
class Job:
    prompts: Sequence[Prompt]
    settings: Settings
    size: tuple[int, int]  # width and height in pixels
    seeds: Sequence[int]  # one for each picture
    init: InitImage | None = None
    empty_prompt: Callable[[], Conditioning] | None = None  # encodes "", if that is needed
    batch_size: int | None = None  # by default, as many as fit

    def __post_init__(self) -> None:
        if len(self.prompts) != 1:
            check_views(self.views)
        check_size(self.size, self.views)
        self.settings = suited_to(self.settings, self.views)

    @property
    def views(self) -> tuple[View, ...]:
        return tuple(prompt.view for prompt in self.prompts)

    @property
    def cells(self) -> tuple[int, int]:
        """The latent's height and width."""
        return self.size[1] // PIXELS_PER_CELL, self.size[0] // PIXELS_PER_CELL

    def conditioning(self) -> tuple[Conditioning, Conditioning]:
        """The cond and the uncond of all views. The uncond is the null text that is optimized."""
        cond = Conditioning.join([prompt.cond for prompt in self.prompts])
        uncond = Conditioning.join([prompt.negative or self._null(cond) for prompt in self.prompts])
        uncond = replace(uncond, keywords=None)
        if cond.pooled is not None and uncond.pooled is not None and not self.settings.pooled:
            cond = replace(cond, pooled=torch.zeros_like(cond.pooled))
            uncond = replace(uncond, pooled=torch.zeros_like(uncond.pooled))
        return cond, uncond

    def select(self, pictures: Sequence[int]) -> "Job":
        prompts = [
            each._replace(
                cond=each.cond.select(pictures),
                negative=each.negative and each.negative.select(pictures),
            )
            for each in self.prompts
        ]
        seeds, init = [self.seeds[at] for at in pictures], self.init and self.init.select(pictures)
        return replace(self, prompts=prompts, seeds=seeds, init=init)

    def upscaled(
        self, pictures: Tensor, seeds: Sequence[int], scale: float, denoise: float
    ) -> "Job":
        """A second pass over all views, as refining one alone would paint the others out."""
        size = upscaled_size(self.size, scale, self.views)
        init = InitImage(pictures)
        if (first := self.init) and first.mask is not None:
            original = None if first.is_latent else first.content
            init = InitImage(pictures, first.mask, original=original, feather=first.feather)
        settings = for_upscaling(self.settings, denoise)
        return replace(self, settings=settings, size=size, seeds=seeds, init=init)

    def _null(self, cond: Conditioning) -> Conditioning:
        if self.settings.null == "zeros":
            # Equal tokens get equal gradients, so a null text of zeros stays one vector for ever.
            pooled = None if cond.pooled is None else cond.pooled[:1, :1]
            return Conditioning(cond.embedding[:1, :1, :1], pooled).map(torch.zeros_like)
        if self.empty_prompt is None:
            raise AnagramError(
                "This preset starts from the empty prompt's embedding. Use Anagram Text Encode, "
                "or connect an empty prompt to the sampler's negative."
            )
        return self.empty_prompt()
