"""Write an SDXL of random weights, as a single checkpoint and as a diffusers folder.

python -m benchmarks.random_sdxl CHECKPOINT.safetensors FOLDER [--small]

At full size the checkpoint is 7 GB, and the folder has no weights: it serves as `--config`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, EulerAncestralDiscreteScheduler, UNet2DConditionModel
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

from .ldm_layout import Weights, single_file
from .parity.fixtures import FULL_SDXL, SMALL_SDXL

_START, _END = 49406, 49407
# The two text encoders' width, layers and heads.
_FULL_TEXT = (768, 12, 12), (1280, 32, 20)
_SMALL_TEXT = (32, 3, 1), (64, 3, 1)
_SMALL_UNET = SMALL_SDXL | {
    "attention_head_dim": (1, 1, 2),  # ComfyUI gives every SDXL 64 channels a head
    "cross_attention_dim": 32 + 64,
    "projection_class_embeddings_input_dim": 64 + 6 * 256,
}
# ComfyUI's loader knows one size of VAE, so the small model has it too.
_VAE = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 2,
    "sample_size": 1024,
    "scaling_factor": 0.13025,
}


def write_random_sdxl(checkpoint: Path, folder: Path, small: bool) -> None:
    parts = _empty_parts(small)
    weights = {name: random_weights(part, seed) for seed, (name, part) in enumerate(parts.items())}
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    save_file(single_file(weights), checkpoint)
    _write_configs(folder, parts)
    if small:
        for name in parts:
            stem = "model" if name.startswith("text") else "diffusion_pytorch_model"
            save_file(weights[name], folder / name / f"{stem}.safetensors", {"format": "pt"})


def random_weights(model: nn.Module, seed: int) -> Weights:
    """Weights in fp16 that keep activations near 1. Slicing one pool is far faster than drawing."""
    shapes = {name: weight.shape for name, weight in model.named_parameters()}
    generator = torch.Generator().manual_seed(seed)
    spare = 2**20
    pool = torch.randn(max(map(torch.Size.numel, shapes.values())) + spare, generator=generator)
    pool = pool.half()
    weights = {}
    for name, shape in shapes.items():
        start = int(torch.randint(spare, (), generator=generator))
        values = pool[start : start + shape.numel()].view(shape)
        if len(shape) > 1:
            weights[name] = values * shape[1:].numel() ** -0.5
        else:
            weights[name] = values * 0.05 + float(name.endswith("weight"))
    return weights


def _empty_parts(small: bool) -> dict[str, Any]:
    first, second = _SMALL_TEXT if small else _FULL_TEXT
    with torch.device("meta"):
        return {
            "unet": UNet2DConditionModel(**(_SMALL_UNET if small else FULL_SDXL)),
            "vae": AutoencoderKL(**_VAE),
            "text_encoder": CLIPTextModel(_text_config(*first, "quick_gelu")),
            "text_encoder_2": CLIPTextModelWithProjection(_text_config(*second, "gelu")),
        }


def _text_config(width: int, layers: int, heads: int, activation: str) -> Any:
    return CLIPTextConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        projection_dim=width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        hidden_act=activation,
        bos_token_id=_START,
        eos_token_id=_END,
    )


def _write_configs(folder: Path, parts: dict[str, Any]) -> None:
    scheduler = EulerAncestralDiscreteScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear"
    )
    index: dict[str, Any] = {"_class_name": "StableDiffusionXLPipeline"}
    for name, part in (parts | {"scheduler": scheduler}).items():
        if name.startswith("text"):
            part.config.save_pretrained(folder / name)
        else:
            part.save_config(folder / name)
        index[name] = [type(part).__module__.split(".")[0], type(part).__name__]
    for name, padding in ("tokenizer", "<|endoftext|>"), ("tokenizer_2", "!"):
        _write_tokenizer(folder / name, padding)
        index[name] = ["transformers", "CLIPTokenizer"]
    (folder / "model_index.json").write_text(json.dumps(index))


def _write_tokenizer(folder: Path, padding: str) -> None:
    """CLIP's tokenizer with no merges, so that every letter is a token."""
    letters = sorted(ByteLevel.alphabet())
    tokens = [*letters, *(f"{letter}</w>" for letter in letters)]
    tokens += [f"<unused{number}>" for number in range(len(tokens), _START)]
    tokens += ["<|startoftext|>", "<|endoftext|>"]
    config = {"tokenizer_class": "CLIPTokenizer", "model_max_length": 77, "pad_token": padding}
    folder.mkdir(exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--small", action="store_true", help="narrow and shallow, for tests")
    parsed = parser.parse_args()
    write_random_sdxl(parsed.checkpoint, parsed.folder, parsed.small)


if __name__ == "__main__":
    main()
