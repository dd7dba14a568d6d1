"""A diffusers pipeline's folder as the host's own MODEL, CLIP and VAE, without diffusers."""

import json
from pathlib import Path
from typing import Any

import comfy.latent_formats
import comfy.model_base
import comfy.model_patcher
import comfy.sd
import comfy.sd1_clip
import comfy.supported_models_base
import comfy.utils
import torch.nn.functional as F
from comfy import model_management
from comfy.patcher_extension import WrappersMP
from safetensors.torch import load_file
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...anagram_core.models.card import ModelCard
from ..sockets import CARD, PROMPT, card_of
from .conditioning import positives_of
from .parts import text_of

Config = dict[str, Any]
Weights = dict[str, Tensor]


def load_pipeline_folder(folder: Path) -> tuple[Any, Any, Any]:
    card = ModelCard.read(folder)
    vae_config, vae_weights = _read(folder / "vae")
    latent_format = comfy.latent_formats.LatentFormat()
    latent_format.latent_channels = vae_config["latent_channels"]
    latent_format.scale_factor = vae_config["scaling_factor"]
    latent_format.latent_rgb_factors = card.latent_rgb_factors
    latent_format.latent_rgb_factors_bias = card.latent_rgb_factors_bias
    schedule = json.loads((folder / "scheduler" / "scheduler_config.json").read_bytes())
    model = host_model(*_read(folder / "unet"), latent_format, schedule["prediction_type"])
    model.set_attachments(CARD, card)
    model.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, CARD, _check_subjects)
    return model, _host_clip(folder), _host_vae(vae_config, vae_weights)


def _check_subjects(executor: Any, *args: Any, **kwargs: Any) -> Any:
    """Under any sampler. An encoder cannot do this, as a negative prompt needs no subject."""
    guider = executor.class_obj
    for entries in positives_of(guider):
        if text := text_of([[entry["cross_attn"], entry] for entry in entries]):
            card_of(guider.model_patcher).check_subject(text)
    return executor(*args, **kwargs)


def host_model(config: Config, weights: Weights, latent_format: Any, prediction: str) -> Any:
    """Put a diffusers UNet's weights into the host's UNet class."""
    description = comfy.supported_models_base.BASE(_unet_config(config))
    description.unet_config["num_head_channels"] = (
        config["block_out_channels"][-1] // config["attention_head_dim"][-1]
    )
    description.latent_format = latent_format
    device, offload = model_management.get_torch_device(), model_management.unet_offload_device()
    dtype = model_management.unet_dtype(model_params=comfy.utils.calculate_parameters(weights))
    description.set_inference_dtype(dtype, model_management.unet_manual_cast(dtype, device))
    kinds = comfy.model_base.ModelType
    is_xl = "adm_in_channels" in description.unet_config
    model = (comfy.model_base.SDXL if is_xl else comfy.model_base.BaseModel)(
        description, kinds.V_PREDICTION if prediction == "v_prediction" else kinds.EPS, offload
    )
    names = comfy.utils.unet_to_diffusers(description.unet_config)
    # Newer hosts adopt a linear layer's tensors as they come, without casting them.
    model.diffusion_model.load_state_dict({names[key]: weights[key].to(dtype) for key in weights})
    return comfy.model_patcher.ModelPatcher(model, load_device=device, offload_device=offload)


def _read(part: Path) -> tuple[Config, Weights]:
    (weights,) = part.glob("*.safetensors")
    return json.loads((part / "config.json").read_bytes()), load_file(weights)


def _unet_config(config: Config) -> Config:
    channels, blocks = config["block_out_channels"], config["layers_per_block"]
    depths = config["transformer_layers_per_block"]
    depths = [depths] * len(channels) if isinstance(depths, int) else depths
    kinds = config["down_block_types"]
    levels = [depth * ("CrossAttn" in kind) for depth, kind in zip(depths, kinds, strict=True)]
    host = {
        "image_size": config["sample_size"],
        "in_channels": config["in_channels"],
        "out_channels": config["out_channels"],
        "model_channels": channels[0],
        "channel_mult": [width // channels[0] for width in channels],
        "num_res_blocks": [blocks] * len(channels),
        "transformer_depth": [depth for depth in levels for _ in range(blocks)],
        "transformer_depth_output": [depth for depth in levels for _ in range(blocks + 1)],
        "transformer_depth_middle": depths[-1],
        "context_dim": config["cross_attention_dim"],
        "use_linear_in_transformer": config["use_linear_projection"],
        "use_spatial_transformer": True,
        "legacy": False,
    }
    if config["addition_embed_type"] == "text_time":
        host["num_classes"] = "sequential"
        host["adm_in_channels"] = config["projection_class_embeddings_input_dim"]
    return host


def _host_vae(config: Config, weights: Weights) -> Any:
    channels = config["block_out_channels"]
    shape = {
        "double_z": True,
        "z_channels": config["latent_channels"],
        "resolution": config["sample_size"],
        "in_channels": config["in_channels"],
        "out_ch": config["out_channels"],
        "ch": channels[0],
        "ch_mult": [width // channels[0] for width in channels],
        "num_res_blocks": config["layers_per_block"],
        "attn_resolutions": [],
    }
    parameters = {"ddconfig": shape, "embed_dim": config["latent_channels"]}
    vae = comfy.sd.VAE(weights, config={"params": parameters})
    vae.latent_channels = config["latent_channels"]
    return vae


class _Chunks(list[Any]):
    """A prompt's tokens, with its text."""

    text: str


def _host_clip(folder: Path) -> Any:
    config, weights = _read(folder / "text_encoder")
    length = config["max_position_embeddings"]

    class Tokenizer(comfy.sd1_clip.SDTokenizer):
        def __init__(self, **options: Any) -> None:
            super().__init__(
                str(folder / "tokenizer"),
                max_length=length,
                embedding_size=config["hidden_size"],
                tokenizer_class=PreTrainedTokenizerFast,
                **options,
            )

        def tokenize_with_weights(self, text: str, *args: Any, **options: Any) -> Any:
            chunks = _Chunks(super().tokenize_with_weights(text, *args, **options))
            chunks.text = text
            return chunks

    class Encoder(comfy.sd1_clip.SDClipModel):
        def __init__(self, **options: Any) -> None:
            ids = {"start": "bos_token_id", "end": "eos_token_id", "pad": "pad_token_id"}
            super().__init__(
                max_length=length,
                textmodel_json_config=dict(config),
                special_tokens={token: config[key] for token, key in ids.items()},
                return_projected_pooled=False,
                **options,
            )
            # Not afterwards: the host may put the encoder on the GPU as soon as it is made.
            _load_text_weights(self.transformer, weights)

        def encode_token_weights(self, chunks: Any) -> Any:
            typed = {PROMPT: chunks.text} if isinstance(chunks, _Chunks) else {}
            return *super().encode_token_weights(chunks)[:2], typed

    target = comfy.supported_models_base.ClipTarget(
        lambda **options: comfy.sd1_clip.SD1Tokenizer(tokenizer=Tokenizer, **options),
        lambda **options: comfy.sd1_clip.SD1ClipModel(clip_model=Encoder, **options),
    )
    return comfy.sd.CLIP(target, parameters=comfy.utils.calculate_parameters(weights))


def _load_text_weights(encoder: Any, weights: Weights) -> None:
    named = {f"text_model.{key.removeprefix('text_model.')}": weights[key] for key in weights}
    # The host's encoder always has a token table of CLIP's size, and a projection.
    table = "text_model.embeddings.token_embedding.weight"
    rows, width = named[table].shape
    missing = encoder.get_input_embeddings().num_embeddings - rows
    named[table] = F.pad(named[table], (0, 0, 0, missing))
    named["text_projection.weight"] = named[table].new_zeros(width, width)
    encoder.load_state_dict(named)
