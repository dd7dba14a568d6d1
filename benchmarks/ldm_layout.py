"""SDXL's weights, from diffusers' names to those of the original single-file checkpoints."""

import re
from collections.abc import Callable

import torch
from torch import Tensor

Weights = dict[str, Tensor]
Rules = list[tuple[str, str | Callable[[re.Match[str]], str]]]

_SLOT = {"resnets": 0, "attentions": 1}
_UNET: Rules = [
    (r"(resnets\.\d)\.norm1", r"\1.in_layers.0"),
    (r"(resnets\.\d)\.conv1", r"\1.in_layers.2"),
    (r"(resnets\.\d)\.norm2", r"\1.out_layers.0"),
    (r"(resnets\.\d)\.conv2", r"\1.out_layers.3"),
    ("time_emb_proj", "emb_layers.1"),
    ("conv_shortcut", "skip_connection"),
    (r"time_embedding\.linear_(\d)", lambda m: f"time_embed.{2 * int(m[1]) - 2}"),
    (r"add_embedding\.linear_(\d)", lambda m: f"label_emb.0.{2 * int(m[1]) - 2}"),
    ("conv_in", "input_blocks.0.0"),
    ("conv_norm_out", "out.0"),
    ("conv_out", "out.2"),
    (r"down_blocks\.(\d)\.downsamplers\.0\.conv", lambda m: f"input_blocks.{_at(m) + 3}.0.op"),
    (r"up_blocks\.(\d)\.upsamplers\.0", lambda m: f"output_blocks.{_at(m) + 2}.2"),
    (
        r"down_blocks\.(\d)\.(\w+)\.(\d)",
        lambda m: f"input_blocks.{_at(m) + int(m[3]) + 1}.{_SLOT[m[2]]}",
    ),
    (
        r"up_blocks\.(\d)\.(\w+)\.(\d)",
        lambda m: f"output_blocks.{_at(m) + int(m[3])}.{_SLOT[m[2]]}",
    ),
    (r"mid_block\.(\w+)\.(\d)", lambda m: f"middle_block.{2 * int(m[2]) + _SLOT[m[1]]}"),
    ("^", "model.diffusion_model."),
]
_VAE: Rules = [
    (r"down_blocks\.(\d)", r"down.\1"),
    (r"up_blocks\.(\d)", lambda m: f"up.{3 - int(m[1])}"),
    (r"mid_block\.resnets\.(\d)", lambda m: f"mid.block_{int(m[1]) + 1}"),
    (r"mid_block\.attentions\.0", "mid.attn_1"),
    ("resnets", "block"),
    (r"samplers\.0", "sample"),
    ("conv_shortcut", "nin_shortcut"),
    ("conv_norm_out", "norm_out"),
    ("group_norm", "norm"),
    (r"to_out\.0", "proj_out"),
    (r"to_([qkv])", r"\1"),
    ("^", "first_stage_model."),
]
_CLIP: Rules = [(r"^(text_model\.)?", "conditioner.embedders.0.transformer.text_model.")]
_OPEN_CLIP: Rules = [
    (r"embeddings\.position_embedding\.weight", "positional_embedding"),
    (r"embeddings\.", ""),
    (r"encoder\.layers", "transformer.resblocks"),
    ("final_layer_norm", "ln_final"),
    ("layer_norm", "ln_"),
    ("fc1", "c_fc"),
    ("fc2", "c_proj"),
    ("self_attn", "attn"),
    (r"text_projection\.weight", "text_projection"),
    (r"^(text_model\.)?", "conditioner.embedders.1.model."),
]


def single_file(parts: dict[str, Weights]) -> Weights:
    """Join a pipeline's unet, vae, text_encoder and text_encoder_2."""
    vae = {  # its attention layers are convolutions there
        name: weight[..., None, None] if weight.ndim == 2 else weight
        for name, weight in parts["vae"].items()
    }
    return (
        _renamed(parts["unet"], _UNET)
        | _renamed(vae, _VAE)
        | _renamed(parts["text_encoder"], _CLIP)
        | _renamed(_as_open_clip(parts["text_encoder_2"]), _OPEN_CLIP)
    )


def _at(block: re.Match[str]) -> int:
    return 3 * int(block[1])


def _as_open_clip(weights: Weights) -> Weights:
    """OpenCLIP keeps Q, K and V in one tensor, and its projection transposed."""
    changed = {name: weights[name] for name in weights if not re.search(r"\.[qkv]_proj", name)}
    for name in weights:
        if "q_proj" in name:
            three = [weights[name.replace("q_proj", f"{part}_proj")] for part in "qkv"]
            changed[name.replace("q_proj.", "in_proj_")] = torch.cat(three)
    return changed | {"text_projection.weight": weights["text_projection.weight"].T.contiguous()}


def _renamed(weights: Weights, rules: Rules) -> Weights:
    def rename(name: str) -> str:
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name, count=1)
        return name

    return {rename(name): weight for name, weight in weights.items()}
