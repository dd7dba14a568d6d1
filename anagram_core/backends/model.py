"""A diffusers pipeline's three parts, as the method needs them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from ..card import ModelCard
from ..errors import AnagramError
from ..keywords import keyword_flags
from ..method.memory import free_bytes
from ..method.text import Text
from ..runtime.devices import choose_device
from ..sources import locate
from .loading import open_pipeline
from .unet import UNetDenoiser, sigmas_of
from .vae import VaeCodec

_TURBO_SIDE = 512
_ROOMY = 10 * 2**30  # with less free beside the UNet, the text encoders wait in the CPU's memory
_LARGEST_ENCODER = 3 * 2**29


class Model:
    """A loaded text encoder, UNet and VAE. Keep it to make many pictures from one load."""

    def __init__(self, pipeline: Any, name: str, card: ModelCard, device: torch.device) -> None:
        if not all(hasattr(pipeline, part) for part in ("unet", "vae", "text_encoder")):
            raise AnagramError(
                f"{name} is a {type(pipeline).__name__}, which has no UNet with cross-attention "
                "to a text encoder. Use an SD or SDXL model, such as stabilityai/sdxl-turbo."
            )
        self.name, self.card, self.device = name, card, device
        self.pipeline = pipeline
        schedule = pipeline.scheduler.config
        predicts_v = schedule.get("prediction_type") == "v_prediction"
        self.denoiser = UNetDenoiser(pipeline.unet.to(device), sigmas_of(schedule), predicts_v)
        self.codec = VaeCodec(pipeline.vae.to(device), self.denoiser.make_room)
        self._encoders_rest_on = device if free_bytes(device) > _ROOMY else torch.device("cpu")
        self.latent_channels: int = pipeline.unet.config.in_channels
        self.scale: int = pipeline.vae_scale_factor
        self.embed = lru_cache(256)(self._embed)

    def size(self, wanted: tuple[int, int] | None) -> tuple[int, int]:
        """The wanted width and height, or else the model's own."""
        # SDXL-Turbo is made for 512 px, but as a single file it gets SDXL's configuration.
        side = min(self.pipeline.unet.config.sample_size * self.scale, _TURBO_SIDE)
        return wanted or (side, side)

    def encode(self, prompt: str, keywords: str = "") -> Text:
        tokenizer = self.pipeline.tokenizer
        tokens = [
            token if 0 < at <= len(words) else None
            for words in _chunks(tokenizer, prompt)
            for at, token in enumerate(_framed(tokenizer, words))
        ]
        flags = keyword_flags(prompt, keywords, tokens, lambda text: _tokenize(tokenizer, text))
        return replace(self.embed(prompt), keywords=torch.tensor([[flags]], dtype=torch.float32))

    @torch.no_grad()
    def _embed(self, prompt: str) -> Text:
        """Encode a prompt of any length, in chunks."""

        def run(tokenizer: Any, encoder: Any) -> Any:
            chunks = [_framed(tokenizer, words) for words in _chunks(tokenizer, prompt)]
            encoded = encoder.to(self.device)(
                torch.tensor(chunks, device=self.device), output_hidden_states=True
            )
            encoder.to(self._encoders_rest_on)
            return encoded

        self.denoiser.make_room(_LARGEST_ENCODER)
        first = run(self.pipeline.tokenizer, self.pipeline.text_encoder)
        if hasattr(self.pipeline, "text_encoder_2"):
            second = run(self.pipeline.tokenizer_2, self.pipeline.text_encoder_2)
            states = torch.cat([first.hidden_states[-2], second.hidden_states[-2]], dim=-1)
            text = Text(states.flatten(0, 1), second.text_embeds[0])
        else:
            text = Text(first.last_hidden_state.flatten(0, 1))
        return text.map(lambda tensor: tensor[None, None].float().cpu())


def load_model(
    name: str | Path = "pocket", device: str | None = None, config: str | None = None
) -> Model:
    """Load "pocket", a hub name, a pipeline's folder or a single .safetensors checkpoint.

    `config` is a pipeline's folder or hub name that describes a single file. The default device
    is the fastest there is; all but the CPU run in half precision.
    """
    name = str(name)
    card, chosen = ModelCard.read(locate(name)), choose_device(device)
    dtype = torch.float32 if chosen.type == "cpu" else torch.float16
    return Model(open_pipeline(name, dtype, config), name, card, chosen)


def _tokenize(tokenizer: Any, text: str) -> list[int]:
    return tokenizer(text, add_special_tokens=False, verbose=False).input_ids


def _chunks(tokenizer: Any, prompt: str) -> list[list[int]]:
    tokens, room = _tokenize(tokenizer, prompt), tokenizer.model_max_length - 2
    return [tokens[at : at + room] for at in range(0, max(len(tokens), 1), room)]


def _framed(tokenizer: Any, words: list[int]) -> list[int]:
    padding = [tokenizer.pad_token_id] * (tokenizer.model_max_length - 2 - len(words))
    return [tokenizer.bos_token_id, *words, tokenizer.eos_token_id, *padding]
