"""The shapes of the pocket model's networks, and their checkpoints."""

from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, EulerAncestralDiscreteScheduler, UNet2DConditionModel
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPConfig, CLIPModel, CLIPTextConfig, CLIPTextModel

from training.vocabulary import CONTEXT_LENGTH, END, START, WORD_IDS

PICTURE_SIZE = 128
LATENT_CHANNELS = 8
LATENT_SIZE = 16
CONTEXT_WIDTH = 96
JUDGE_SIZE = 80


def build_vae() -> Any:
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(32, 32, 64, 64),
        layers_per_block=1,
        latent_channels=LATENT_CHANNELS,
        sample_size=PICTURE_SIZE,
        scaling_factor=1.0,  # The autoencoder stage folds the scale into the weights.
        force_upcast=False,
    )


def build_unet() -> Any:
    return UNet2DConditionModel(
        sample_size=LATENT_SIZE,
        in_channels=LATENT_CHANNELS,
        out_channels=LATENT_CHANNELS,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(64, 128, 128),
        layers_per_block=1,
        attention_head_dim=(2, 4, 4),  # diffusers reads this as the number of heads.
        cross_attention_dim=CONTEXT_WIDTH,
        use_linear_projection=True,
    )


def _text_settings(width: int) -> dict[str, Any]:
    return {
        "vocab_size": len(WORD_IDS),
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "projection_dim": width,
        "num_hidden_layers": 2,
        "num_attention_heads": width // 32,
        "max_position_embeddings": CONTEXT_LENGTH,
        "bos_token_id": WORD_IDS[START],
        "eos_token_id": WORD_IDS[END],
        "pad_token_id": WORD_IDS[END],
    }


def build_text_encoder() -> Any:
    return CLIPTextModel(CLIPTextConfig(**_text_settings(CONTEXT_WIDTH)))


def build_judge() -> Any:
    vision = {
        "image_size": JUDGE_SIZE,
        "patch_size": 8,
        "hidden_size": 160,
        "intermediate_size": 416,
        "num_hidden_layers": 7,
        "num_attention_heads": 5,
    }
    settings: dict[str, Any] = {"text_config": _text_settings(64), "vision_config": vision}
    return CLIPModel(CLIPConfig(**settings, projection_dim=64))


def build_scheduler() -> Any:
    return EulerAncestralDiscreteScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        steps_offset=1,
    )


def run_clip_layers(layers: Any, hidden: Tensor, causal: bool) -> Tensor:
    """CLIP's encoder without transformers' mask handling, which CUDA graphs cannot record."""
    for layer in layers:
        attention, normed = layer.self_attn, layer.layer_norm1(hidden)
        query, key, value = (
            projection(normed).unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
            for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
        hidden = hidden + attention.out_proj(mixed.transpose(1, 2).flatten(2))
        hidden = hidden + layer.mlp(layer.layer_norm2(hidden))
    return hidden


def encode_tokens(text_encoder: Any, tokens: Tensor) -> Tensor:
    """The last hidden state of a CLIP text tower."""
    tower = getattr(text_encoder, "text_model", text_encoder)
    table = tower.embeddings.token_embedding.weight
    # A product, since the gradient of a look-up sorts its indices and is slow on so few words.
    chosen = tokens[..., None] == torch.arange(len(table), device=tokens.device)
    hidden = chosen.to(table.dtype) @ table + tower.embeddings.position_embedding.weight
    return tower.final_layer_norm(run_clip_layers(tower.encoder.layers, hidden, causal=True))


def encode_pictures(vae: Any, pictures: Tensor) -> Tensor:
    """Latents of pictures in -1..1."""
    pictures = pictures.contiguous(memory_format=torch.channels_last)
    return vae.quant_conv(vae.encoder(pictures))[:, :LATENT_CHANNELS].float()


def decode_latents(vae: Any, latents: Tensor) -> Tensor:
    latents = latents.contiguous(memory_format=torch.channels_last)
    return vae.decoder(vae.post_quant_conv(latents)).float()


def save_weights(network: nn.Module, path: Path) -> None:
    """Writes in one move, since another stage may be waiting for the file."""
    weights = {name: value.half().contiguous() for name, value in network.state_dict().items()}
    partial = path.with_suffix(".partial")
    save_file(weights, partial)
    partial.replace(path)


def load_frozen(network: Any, path: Path, device: torch.device) -> Any:
    network.load_state_dict(load_file(path))
    return network.to(device).eval().requires_grad_(False)
