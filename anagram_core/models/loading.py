"""A diffusers pipeline as the method needs it: the pocket model, a folder, a file or a hub name."""

import sys
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import diffusers
import torch
from tqdm import tqdm

from ..errors import AnagramError, is_out_of_memory
from ..s2co.conditioning import Conditioning
from ..s2co.keywords import keyword_flags
from ..views import PIXELS_PER_CELL
from .card import ModelCard
from .checks import check_checkpoint, check_folder, check_index, check_parts, tensor_names
from .devices import DTYPES, choose_device, choose_dtype, device_name, free_bytes
from .sources import is_large, locate
from .unet import UNetDenoiser
from .vae import DiffusersVAE

_TURBO_SIDE = 512
_ROOMY = 10 * 2**30  # with less free beside the UNet, the text encoders wait in the CPU's memory
_LARGEST_ENCODER = 3 * 2**29


class Model:
    """A loaded text encoder, UNet and VAE. Keep it to make many pictures from one load."""

    def __init__(self, pipeline: Any, name: str, device: torch.device, dtype: str) -> None:
        self.pipeline, self.name, self.device, self.dtype = pipeline, name, device, dtype
        self.card = ModelCard.read(locate(name))
        self.denoiser = UNetDenoiser(pipeline.unet.to(device), pipeline.scheduler.config)
        self.vae = DiffusersVAE(pipeline.vae.to(device), self.denoiser.make_room)
        self._encoders_rest_on = device if free_bytes(device) > _ROOMY else torch.device("cpu")
        self.embed = lru_cache(256)(self._embed)

    def size(self, wanted: tuple[int, int] | None) -> tuple[int, int]:
        """The wanted width and height, or else the model's own."""
        # SDXL-Turbo is made for 512 px, but as a single file it gets SDXL's configuration.
        side = min(self.pipeline.unet.config.sample_size * PIXELS_PER_CELL, _TURBO_SIDE)
        return wanted or (side, side)

    def encode(self, prompt: str, keywords: str = "") -> Conditioning:
        tokenizer = self.pipeline.tokenizer
        tokens = [
            token if 0 < at <= len(words) else None
            for words in _chunks(tokenizer, prompt)
            for at, token in enumerate(_framed(tokenizer, words))
        ]
        flags = keyword_flags(prompt, keywords, tokens, lambda text: _tokenize(tokenizer, text))
        return replace(self.embed(prompt), keywords=torch.tensor([[flags]], dtype=torch.float32))

    @torch.no_grad()
    def _embed(self, prompt: str) -> Conditioning:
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
            cond = Conditioning(states.flatten(0, 1), second.text_embeds[0])
        else:
            cond = Conditioning(first.last_hidden_state.flatten(0, 1))
        if not cond.embedding.isfinite().all():
            raise AnagramError(
                f"The text encoder of {self.name} gives no numbers. Download the model again, or "
                "try --dtype fp32."
            )
        return cond.map(lambda tensor: tensor[None, None].float().cpu())


def load_model(
    name: str | Path = "pocket",
    device: str | torch.device | None = None,
    config: str | None = None,
    dtype: str | torch.dtype | None = None,
) -> Model:
    """Load "pocket", a hub name, a pipeline's folder or a single .safetensors checkpoint.

    `config` is a pipeline's folder or hub name that describes a single file. `dtype` is fp32, fp16
    or bf16. The default device and precision are the fastest that work. They are printed before
    any download starts.
    """
    name, chosen = str(name), choose_device(device)
    dtype = choose_dtype(dtype, chosen, is_large(name))
    card = f" ({device_name(chosen)})" if chosen.type == "cuda" else ""
    tqdm.write(f"Running on {chosen}{card}, in {dtype}.", sys.stderr)  # above any progress bar
    return Model(_open_pipeline(name, getattr(torch, DTYPES[dtype]), config), name, chosen, dtype)


def _tokenize(tokenizer: Any, text: str) -> list[int]:
    return tokenizer(text, add_special_tokens=False, verbose=False).input_ids


def _chunks(tokenizer: Any, prompt: str) -> list[list[int]]:
    tokens, room = _tokenize(tokenizer, prompt), tokenizer.model_max_length - 2
    return [tokens[at : at + room] for at in range(0, max(len(tokens), 1), room)]


def _framed(tokenizer: Any, words: list[int]) -> list[int]:
    padding = [tokenizer.pad_token_id] * (tokenizer.model_max_length - 2 - len(words))
    return [tokenizer.bos_token_id, *words, tokenizer.eos_token_id, *padding]


def _open_pipeline(name: str, dtype: torch.dtype, config: str | None) -> Any:
    path = locate(name)
    single_file = path is not None and path.is_file()
    if config and not single_file:
        raise AnagramError(f"{name} has a configuration of its own. Leave out --config.")
    try:
        source = str(path or name)
        if single_file:
            pipeline = _from_single_file(source, dtype, config)
        else:
            if path:
                check_folder(path)
            pipeline = _from_pretrained(source, dtype)
        check_parts(pipeline, from_folder=not single_file)
        return pipeline
    except AnagramError as error:
        raise AnagramError(f"The model {name} cannot be used. {error}") from error
    except Exception as error:  # the loaders meet damage with errors of every class
        if is_out_of_memory(error):
            raise
        if "meta tensor" in str(error):  # diffusers has moved a tensor that it did not find
            cure = "It lacks some of its tensors. Download it again."
        elif single_file:
            cure = (
                "Check that it is a whole SD or SDXL checkpoint. Its configuration and tokenizer "
                "come from the hub; without a connection, give a pipeline's folder as --config."
            )
        else:
            cure = "Check the name, that the download is whole, and your access to the hub."
        raise AnagramError(f"The model {name} did not load. {cure}\n{error}") from error


def _from_pretrained(source: str, dtype: torch.dtype) -> Any:
    check_index(diffusers.DiffusionPipeline.load_config(source))  # before gigabytes are fetched
    options = {"dtype": dtype, "use_safetensors": True}
    try:
        # Half the download, where the model has such files.
        return diffusers.DiffusionPipeline.from_pretrained(source, variant="fp16", **options)
    except ValueError:
        return diffusers.DiffusionPipeline.from_pretrained(source, **options)


def _from_single_file(path: str, dtype: torch.dtype, config: str | None) -> Any:
    check_checkpoint(keys := tensor_names(Path(path)))
    is_xl = any(key.startswith("conditioner.") for key in keys)
    kind = diffusers.StableDiffusionXLPipeline if is_xl else diffusers.StableDiffusionPipeline
    pipeline = kind.from_single_file(path, dtype=dtype, config=config)
    if "v_pred" in keys:
        pipeline.scheduler.register_to_config(prediction_type="v_prediction")
    return pipeline
