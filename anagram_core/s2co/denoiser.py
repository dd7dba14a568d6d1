"""All that the method knows of a model. ComfyUI and diffusers each implement the protocols."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..settings import Settings
from .conditioning import Conditioning, OwnPictures


class Prediction(NamedTuple):
    denoised: Tensor  # the clean latents, x - sigma * eps, in fp32 (2)
    maps: Tensor | None  # (views, batch, 1, grid height, grid width), if there are keywords (3)


class Batch(NamedTuple):
    """How a denoiser is about to be used."""

    shape: tuple[int, ...]  # of x, less its channels
    memory: int  # about the bytes that a pass will take
    optimizes: bool
    gradient_checkpointing: bool


class Denoiser(Protocol):
    device: torch.device
    latent_channels: int
    attention_layers: int  # how many the maps are averaged over
    bytes_per_cell: int  # that a backward pass needs, for each latent cell of each row
    splits_batches: bool  # false if it holds something of its own for each picture, such as hints

    def denoise(self, x: Tensor, sigma: float, *conds: Conditioning) -> list[Prediction]:
        """Denoise `x`, which is clean latents plus sigma times noise, under cond, uncond or both.

        With gradients on, the result is differentiable in `x` and in the embeddings.
        """

    def guide(self, x: Tensor, sigma: float, cond: Tensor, uncond: Tensor, cfg: float) -> Tensor:
        """(1): classifier-free guidance, on denoised latents. The host lets patches change it."""

    def sigmas(self, settings: Settings) -> list[float]:
        """The noise level of each step, then 0."""

    def free_memory(self) -> int: ...

    def prepare(self, batch: Batch) -> None: ...


class VAE(Protocol):
    """Pictures are (batch, 3, height, width) in [0, 1]."""

    def decode(self, latents: Tensor) -> Tensor: ...

    def encode(self, pictures: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class GuidedModel:
    """A denoiser with what each view is to show."""

    denoiser: Denoiser
    cond: Conditioning
    uncond: Conditioning
    own: OwnPictures = field(default_factory=OwnPictures)

    def __call__(self, x: Tensor, sigma: float, cfg: float) -> tuple[Tensor, Tensor]:
        """Each view's guided prediction and keyword map, from one pass."""
        conds = [self.cond] if cfg == 1 else [self.cond, self.uncond]
        predictions = self.denoiser.denoise(x, sigma, *conds)
        (cond, maps), (uncond, _) = predictions[0], predictions[-1]
        assert maps is not None
        return self.denoiser.guide(x, sigma, cond, uncond, cfg), maps
