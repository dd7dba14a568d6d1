"""All that the method knows of a model. ComfyUI and diffusers each implement it."""

from typing import NamedTuple, Protocol

from torch import Tensor

from .text import Text


class Prediction(NamedTuple):
    noise: Tensor  # (views, batch, channels, height, width), fp32
    maps: Tensor | None  # (views, batch, 1, grid height, grid width), if the text has keywords


class Denoiser(Protocol):
    @property
    def attention_layers(self) -> int:
        """How many cross-attention layers the maps are averaged over."""

    def predict(self, latents: Tensor, sigma: float, *texts: Text) -> list[Prediction]:
        """Predict the noise in `latents` under a prompt text, a null text, or one of each.

        `latents` is (views, batch, channels, height, width): clean latents plus sigma times noise.
        With gradients on, the result is differentiable in the latents and the embeddings.
        """

    def guide(
        self, latents: Tensor, sigma: float, prompted: Tensor, null: Tensor | None, cfg: float
    ) -> Tensor:
        """Combine two noise predictions by classifier-free guidance. At cfg 1 there is no null."""

    def spare_memory(self) -> bool:
        """Take the leaner way to the same gradient from now on. False if it is taken already."""
