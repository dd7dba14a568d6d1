"""A diffusers VAE as the method's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..views import PIXELS_PER_CELL
from .devices import channels_last

_BYTES_PER_PIXEL = 8000
_PIXELS_AT_ONCE = 512 * 512
_UNTILED_PIXELS = 1024 * 1024  # beyond this, one picture's memory would not fit a 12 GB card


class DiffusersVAE:
    def __init__(self, vae: Any, make_room: Callable[[int], None]) -> None:
        self.vae = vae.float() if vae.dtype == torch.float16 else vae  # SDXL's overflows in fp16
        self.make_room = make_room
        self.scale: float = vae.config.scaling_factor
        vae.tile_sample_min_size, vae.tile_latent_min_size = 768, 768 // PIXELS_PER_CELL

    def decode(self, latents: Tensor) -> Tensor:
        pixels = latents[0, 0].numel() * PIXELS_PER_CELL**2
        signed = self._in_parts(lambda z: self.vae.decode(z).sample, latents / self.scale, pixels)
        return (signed / 2 + 0.5).clamp(0, 1)

    def encode(self, pictures: Tensor) -> Tensor:
        def encode(signed: Tensor) -> Tensor:
            return self.vae.encode(signed).latent_dist.mode()

        return self.scale * self._in_parts(encode, pictures * 2 - 1, pictures[0, 0].numel())

    @torch.no_grad()
    def _in_parts(self, run: Callable[[Tensor], Tensor], batch: Tensor, pixels: int) -> Tensor:
        """A VAE's memory grows with the pixels that it is given at once."""
        parts = batch.to(self.vae.device, self.vae.dtype).split(max(1, _PIXELS_AT_ONCE // pixels))
        self.vae.use_tiling = pixels > _UNTILED_PIXELS
        self.make_room(_BYTES_PER_PIXEL * min(len(parts[0]) * pixels, _UNTILED_PIXELS))
        return torch.cat([run(channels_last(part)).float() for part in parts])
