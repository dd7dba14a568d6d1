"""The host's VAE as the method's."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from ...anagram_core.errors import AnagramError
from .memory import kept_loaded


def still(latents: Tensor) -> Tensor:
    """(batch, channels, height, width), of latents that may have a time axis one frame long."""
    if latents.is_nested or latents.ndim not in (4, 5) or latents.shape[2:-2].numel() > 1:
        raise AnagramError(
            "An anagram is one still picture, but this latent holds a video or sound. "
            "Connect an empty latent image, or set the video's length to 1."
        )
    return latents.squeeze(2) if latents.ndim == 5 else latents


class HostVAE:
    """With a `model`, latents are in its sampler's scale. Without, they are a LATENT's samples."""

    def __init__(self, vae: Any, model: Any = None) -> None:
        vae.throw_exception_if_invalid()
        self.vae, self.model = vae, model
        self.pixels_per_cell: int = vae.spacial_compression_decode()
        self.in_use = [model] if model else []  # to be loaded again if the VAE displaces them
        # Entered for each call, so that a sampler lets go of weights that the host may move.
        self.pause: Callable[[], AbstractContextManager[Any]] = nullcontext
        if model:
            self._check_channels(model.get_model_object("latent_format").latent_channels)

    def decode(self, latents: Tensor) -> Tensor:
        self._check_channels(latents.shape[1])
        with self._running():
            stored = latents.unsqueeze(2) if self.vae.latent_dim == 3 else latents
            if self.model:
                stored = self.model.model.process_latent_out(stored)
            images = self.vae.decode(stored).flatten(0, -4)[..., :3]  # some VAEs add alpha
        return images.movedim(-1, 1).to(latents.device, torch.float32, copy=True)

    def encode(self, pictures: Tensor) -> Tensor:
        images = pictures.movedim(1, -1)
        with self._running():
            # A video's VAE would take a batch for the frames of one film.
            batches = images.split(1) if self.vae.latent_dim == 3 else [images]
            latents = torch.cat([self.vae.encode(batch) for batch in batches]).float()
            if self.model:
                latents = self.model.model.process_latent_in(latents)
        return still(latents).to(pictures.device, copy=True)

    def _check_channels(self, channels: int) -> None:
        if self.vae.latent_channels != channels:
            raise AnagramError(
                f"The latent has {channels} channels, but this VAE reads "
                f"{self.vae.latent_channels}. Connect the VAE that came with the model."
            )

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self.pause(), torch.inference_mode(), kept_loaded(self.in_use):
            yield
