"""A diffusers UNet as a Denoiser."""

from typing import Any

import torch
from torch import Tensor

from ..attention import average_layers
from ..cross_attention import FastCrossAttention, cross_attention_layers
from ..denoiser import Prediction
from ..text import Text, cycled


class UNetDenoiser:
    def __init__(self, unet: Any, training_sigmas: Tensor, predicts_v: bool = False) -> None:
        self.unet = unet.eval().requires_grad_(False)
        self.training_sigmas = training_sigmas
        self.predicts_v = predicts_v
        self.attention = FastCrossAttention(cross_attention_layers(unet))
        self.attention_layers = len(self.attention.layers)
        # diffusers walks every module to answer these.
        self.device, self.dtype = unet.device, unet.dtype

    def predict(self, latents: Tensor, sigma: float, *texts: Text) -> list[Prediction]:
        views, batch, _, height, width = latents.shape
        spread = (sigma**2 + 1) ** 0.5
        rows = (latents / spread).to(self.dtype).flatten(0, 1).repeat(len(texts), 1, 1, 1)
        timestep = int((self.training_sigmas - sigma).abs().argmin())
        with self.attention.reading(texts) as shares:
            # The attention layers take their text from `reading`; the UNet only passes this on.
            unused = rows.new_zeros(len(rows), 1, texts[0].embedding.shape[-1])
            output = self.unet(
                rows,
                rows.new_full((len(rows),), timestep, dtype=torch.float32),
                unused,
                added_cond_kwargs=self._sdxl_conditions(texts, latents),
            ).sample
        noise = output.float().view(len(texts), *latents.shape)
        if self.predicts_v:
            noise = noise / spread + latents * sigma / spread**2
        maps = [
            average_layers(layers, (height, width)).unflatten(0, (views, batch)) if layers else None
            for layers in shares
        ]
        return [Prediction(*both) for both in zip(noise, maps, strict=True)]

    def guide(
        self, latents: Tensor, sigma: float, prompted: Tensor, null: Tensor | None, cfg: float
    ) -> Tensor:
        return prompted if null is None else null + cfg * (prompted - null)

    def _sdxl_conditions(self, texts: tuple[Text, ...], latents: Tensor) -> dict[str, Tensor]:
        pooled = [cycled(t.pooled, latents.shape[1]) for t in texts if t.pooled is not None]
        if not pooled:
            return {}
        rows = torch.cat(pooled).flatten(0, 1).to(self.dtype)
        height, width = (8 * side for side in latents.shape[-2:])
        sizes = rows.new_tensor([height, width, 0, 0, height, width])
        return {"text_embeds": rows, "time_ids": sizes.expand(len(rows), -1)}


def sigmas_of(scheduler_config: Any) -> Tensor:
    """The noise level of each training timestep."""
    from diffusers import EulerDiscreteScheduler

    kept = EulerDiscreteScheduler.from_config(scheduler_config).alphas_cumprod
    return ((1 - kept) / kept).sqrt()
