"""A diffusers VAE as a Codec."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..method.parts import pictures_at_once
from ..runtime.cpu_layers import channels_last, cpu_layers
from ..runtime.patching import swapped
from ..views.step import PIXELS_A_CELL

_BYTES_A_PIXEL = 8000
_UNTILED_PIXELS = 1024 * 1024  # beyond this, one picture's memory would not fit a 12 GB card


class VaeCodec:
    def __init__(self, vae: Any, make_room: Callable[[int], None]) -> None:
        self.vae, self.make_room = vae.float(), make_room  # SDXL's overflows in fp16
        self.scale: float = vae.config.scaling_factor
        self._cpu_layers = cpu_layers(self.vae)
        vae.tile_sample_min_size, vae.tile_latent_min_size = 768, 768 // PIXELS_A_CELL

    def decode(self, latents: Tensor) -> Tensor:
        pixels = latents[0, 0].numel() * PIXELS_A_CELL**2
        signed = self._in_parts(lambda z: self.vae.decode(z).sample, latents / self.scale, pixels)
        return (signed / 2 + 0.5).clamp(0, 1)

    def encode(self, pictures: Tensor) -> Tensor:
        def encode(signed: Tensor) -> Tensor:
            return self.scale * self.vae.encode(signed).latent_dist.mode()

        return self._in_parts(encode, pictures.to(self.vae.device) * 2 - 1, pictures[0, 0].numel())

    @torch.no_grad()
    def _in_parts(self, run: Callable[[Tensor], Tensor], batch: Tensor, pixels: int) -> Tensor:
        """A VAE's memory grows with the pixels that it is given at once."""
        parts = batch.split(pictures_at_once(pixels))
        self.vae.use_tiling = pixels > _UNTILED_PIXELS
        self.make_room(_BYTES_A_PIXEL * min(len(parts[0]) * pixels, _UNTILED_PIXELS))
        with swapped(self._cpu_layers):
            return torch.cat([run(channels_last(part)) for part in parts])
