"""Each family of models on the host's own classes: very small, with random weights."""

from functools import partial

import comfy.sd
import comfy.supported_models as described
import comfy.taesd.taesd
import torch
from comfy.ldm.flux.model import FluxParams
from comfy.ldm.models.autoencoder import AutoencoderKL
from comfy.ldm.wan.vae import WanVAE
from comfy.model_patcher import ModelPatcher
from comfy.supported_models_base import ClipTarget
from comfy.text_encoders import flux, qwen_image, sd3_clip

from .schema import node

CPU = torch.device("cpu")
TEXT, POOLED = 96, 64  # the small SDXL's widths, so that its CLIP serves every family

_UNET = {
    "image_size": 8,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 64,
    "channel_mult": [1, 2],
    "num_res_blocks": [1, 1],
    "transformer_depth": [1, 1],
    "transformer_depth_output": [1, 1, 1, 1],
    "transformer_depth_middle": 1,
    "context_dim": TEXT,
    "use_spatial_transformer": True,
    "legacy": False,
}
_MMDIT = {
    "input_size": None,
    "depth": 2,
    "adm_in_channels": POOLED,
    "context_embedder_config": {
        "target": "torch.nn.Linear",
        "params": {"in_features": TEXT, "out_features": 128},
    },
    "pos_embed_max_size": 16,
    "num_patches": 16 * 16,
}
_FLUX = {
    "in_channels": 16,
    "out_channels": 16,
    "patch_size": 2,
    "vec_in_dim": POOLED,
    "context_in_dim": TEXT,
    "hidden_size": 64,
    "mlp_ratio": 2.0,
    "num_heads": 2,
    "depth": 1,
    "depth_single_blocks": 1,
    "axes_dim": [8, 12, 12],
    "theta": 10000,
    "qkv_bias": True,
}
_FLUX_2 = _FLUX | {
    "in_channels": 128,
    "out_channels": 128,
    "patch_size": 1,
    "vec_in_dim": None,
    "axes_dim": [8, 8, 8, 8],
    "global_modulation": True,
    "mlp_silu_act": True,
    "guidance_embed": True,
}
if "txt_ids_dims" in FluxParams.__annotations__:  # newer hosts require it, and older ones refuse it
    _FLUX["txt_ids_dims"], _FLUX_2["txt_ids_dims"] = [], [3]
_FLUX_2_VAE = {
    "double_z": True,
    "z_channels": 32,
    "resolution": 32,
    "in_channels": 3,
    "out_ch": 3,
    "ch": 32,
    "ch_mult": [1, 1, 1, 1],
    "num_res_blocks": 1,
    "attn_resolutions": [],
    "batch_norm_latent": True,
}
_QWEN = {
    "num_layers": 2,
    "attention_head_dim": 32,
    "num_attention_heads": 2,
    "joint_attention_dim": TEXT,
    "axes_dims_rope": (8, 12, 12),
}
_MODELS = {
    "sd15": (described.SD15, _UNET),
    "sd15_inpainting": (described.SD15, _UNET | {"in_channels": 9}),
    "sd2": (described.SD20, _UNET),
    "sd3": (described.SD3, _MMDIT),
    "sd35": (described.SD3, _MMDIT | {"qk_norm": "rms", "x_block_self_attn_layers": [0]}),
    "flux": (described.Flux, _FLUX),
    "flux2": (described.Flux2, _FLUX_2),
    "qwen_image": (described.QwenImage, _QWEN),
    "wan": (
        described.WAN21_T2V,
        {"dim": 96, "ffn_dim": 96, "num_heads": 2, "num_layers": 2, "text_dim": TEXT},
    ),
}


def randomized(network):
    """Give it weights that keep activations near 1."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in network.state_dict().items():
        pool = torch.randn(min(weight.numel(), 2**18 + 1), generator=generator)
        if weight.squeeze().ndim > 1:
            pool *= weight[0].numel() ** -0.5
        else:
            pool = pool * 0.05 + name.endswith(("weight", "scale", "gamma"))
        for part in weight.view(-1).split(len(pool)):
            part.copy_(pool[: len(part)])
    return network


@node("Family", "MODEL", family="STRING")
def family(family):
    kind, sizes = _MODELS[family]
    description = kind(kind.unet_config | sizes)
    description.set_inference_dtype(torch.float32, None)
    model = description.get_model({}, device=CPU)
    randomized(model.diffusion_model)
    return ModelPatcher(model, CPU, CPU)


@node("FamilyVae", "VAE", family="STRING")
def family_vae(family):
    if family in ("sd3", "flux"):
        return comfy.sd.VAE(randomized(comfy.taesd.taesd.TAESD(latent_channels=16)).state_dict())
    # The host knows these by a few keys and builds them at full width, so we narrow them after.
    if family == "flux2":
        keys = {
            "decoder.conv_in.weight": (512, 32, 3, 3),
            "decoder.up.3.upsample.conv.weight": (512, 512, 3, 3),
            "bn.running_mean": (128,),
        }
        narrow = randomized(AutoencoderKL(ddconfig=_FLUX_2_VAE, embed_dim=32))
        narrow.bn.reset_running_stats()
    else:
        keys = {
            "decoder.middle.0.residual.0.gamma": (384, 1, 1, 1),
            "decoder.head.0.gamma": (96, 1, 1, 1),
            "decoder.head.2.weight": (3, 96, 3, 3, 3),
            "encoder.conv1.weight": (96, 3, 3, 3, 3),
        }
        narrow = randomized(WanVAE(8, 16, temperal_downsample=[False, True, True]))
    vae = comfy.sd.VAE({key: torch.ones(shape) for key, shape in keys.items()})
    vae.first_stage_model, vae.patcher = narrow, ModelPatcher(narrow, CPU, CPU)
    return vae


@node("FamilyClip", "CLIP", family="STRING")
def family_clip(family):
    """The family's real tokenizers, and the way in which it joins its encoders' outputs."""
    narrow = {"hidden_size": 32, "intermediate_size": 8, "num_attention_heads": 1}
    t5 = {"d_model": 4096 if family == "sd3" else 32, "d_ff": 8, "num_heads": 1, "num_layers": 1}
    sizes = {
        "clip_l_model_config": narrow | {"num_hidden_layers": 3},
        "clip_g_model_config": narrow | {"num_hidden_layers": 3},
        "t5xxl_model_config": t5,
        "qwen25_7b_model_config": narrow | {"num_hidden_layers": 1, "num_key_value_heads": 1},
    }
    tokenizer, encoder = {
        "sd3": (sd3_clip.SD3Tokenizer, sd3_clip.SD3ClipModel),
        "sd3_without_t5": (sd3_clip.SD3Tokenizer, partial(sd3_clip.SD3ClipModel, t5=False)),
        "flux": (flux.FluxTokenizer, flux.FluxClipModel),
        "qwen_image": (qwen_image.QwenImageTokenizer, qwen_image.QwenImageTEModel),
    }[family]
    clip = comfy.sd.CLIP(ClipTarget(tokenizer, encoder), model_options=sizes)
    for name, part in clip.cond_stage_model.named_modules():
        if name.endswith(("text_model", "text_projection", ".model", ".encoder", ".shared")):
            randomized(part)
    return clip


NODES = [family, family_vae, family_clip]
