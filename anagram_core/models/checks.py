"""Refusing a file of another kind, and a damaged model, whose gaps the loaders fill in silence."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from safetensors import safe_open

from ..errors import AnagramError

_USE_SD = "Use a whole SD or SDXL model, such as stabilityai/sdxl-turbo."
_DOWNLOAD = "Download it again."
_IN_COMFYUI = "It works in ComfyUI, on top of a model."
_GUIDER = "It works in ComfyUI, with the Anagram Guider."
# What a checkpoint holds, by the start of its tensors' names.
_PARTS: dict[str, str | tuple[str, ...]] = {
    "UNet": "model.diffusion_model.input_blocks.",
    "VAE": "first_stage_model.",
    "text encoder": ("cond_stage_model.", "conditioner."),
}
# What else is stored as .safetensors, by a pattern in those names. The first that fits counts.
_OTHER_FILES = {
    r"lora[_.]|\.(hada|lokr)_": f"a LoRA. {_IN_COMFYUI}",
    r"control_model\.|controlnet_|input_hint_block": f"a ControlNet. {_IN_COMFYUI}",
    r"^(emb_params|string_to_param|clip_[lg]$)": f"a text embedding. {_IN_COMFYUI}",
    r"double_blocks\.|single_transformer_blocks\.": f"a Flux model, or one like it. {_GUIDER}",
    r"joint_blocks\.": f"an SD3 model. {_GUIDER}",
    r"^(model\.diffusion_model\.)?(transformer_)?blocks\.": f"a diffusion transformer. {_GUIDER}",
    r"^(input|down)_blocks\.": "a UNet alone.",
    r"^decoder\.conv_in\.": "a VAE alone.",
    r"^(text_model\.|encoder\.(block|layers)\.)": "a text encoder alone.",
}


def tensor_names(file: Path) -> list[str]:
    with safe_open(file, "pt") as tensors:
        return tensors.keys()


def check_checkpoint(names: Collection[str]) -> None:
    lacking = [
        part for part, start in _PARTS.items() if not any(n.startswith(start) for n in names)
    ]
    if not lacking:
        return
    for pattern, kind in _OTHER_FILES.items():
        if "UNet" in lacking and any(re.search(pattern, name) for name in names):
            raise AnagramError(f"It is {kind} {_USE_SD}")
    raise AnagramError(f"It has no {' and no '.join(lacking)}. {_USE_SD}")


def check_index(index: dict[str, Any]) -> None:
    """From a folder's model_index.json."""
    if not index.keys() >= {"unet", "vae", "text_encoder"}:
        raise AnagramError(
            f"It is a {index.get('_class_name', 'pipeline')}, which lacks a UNet, a VAE or a text "
            f"encoder. {_USE_SD}"
        )


def check_folder(folder: Path) -> None:
    """The loaders would not say which file they could not read."""
    for file in folder.glob("*/*.json"):
        try:
            json.loads(file.read_bytes())
        except ValueError as error:
            raise AnagramError(f"Its {file.relative_to(folder)} is damaged. {_DOWNLOAD}") from error
    for tokenizer in folder.glob("tokenizer*/"):
        if not any((tokenizer / name).is_file() for name in ("tokenizer.json", "vocab.json")):
            raise AnagramError(f"Its {tokenizer.name} has no vocabulary. {_DOWNLOAD}")


def check_parts(pipeline: Any, from_folder: bool) -> None:
    parts = pipeline.components
    encoders = [name for name in ("text_encoder", "text_encoder_2") if name in parts]
    for name in ("unet", "vae", *encoders):
        if parts[name] is None:
            raise AnagramError(f"It has no {name}. {_USE_SD}")
        if lacking := _lacking(parts[name], from_folder and name in encoders):
            raise AnagramError(
                f"Its {name} lacks {len(lacking)} of its tensors, such as {lacking[0]}. {_DOWNLOAD}"
            )
    for name in encoders:
        folder, config = name.replace("text_encoder", "tokenizer"), parts[name].config
        # With no vocabulary, a tokenizer is made of the special tokens alone.
        if parts[folder] is None or len(parts[folder]) < config.vocab_size / 2:
            raise AnagramError(f"Its {folder} has no vocabulary. {_DOWNLOAD}")
        if parts[folder].model_max_length > config.max_position_embeddings:
            raise AnagramError(f"Its {folder} lacks the right tokenizer_config.json. {_DOWNLOAD}")
    schedule = pipeline.scheduler.config
    if "beta_end" in schedule.get("_use_default_values", ()) and not schedule.get("trained_betas"):
        raise AnagramError(f"Its scheduler_config.json gives no noise schedule. {_DOWNLOAD}")
    if pipeline.unet.config.in_channels != pipeline.vae.config.latent_channels:
        raise AnagramError(f"It is made for inpainting or editing a picture. {_USE_SD}")


def _lacking(part: Any, by_transformers: bool) -> list[str]:
    """diffusers leaves a missing tensor without data, but transformers makes up a random one."""
    if not by_transformers:
        return [name for name, weight in part.named_parameters() if weight.is_meta]
    files = list(Path(part.name_or_path).glob("*.safetensors"))
    loaded = [file for file in files if ".fp16" in file.name] or files
    stored = {name.removeprefix("text_model.") for file in loaded for name in tensor_names(file)}
    return [
        name
        for name, _ in part.named_parameters()
        if name.removeprefix("text_model.") not in stored
    ]
