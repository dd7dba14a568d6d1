"""Writes the trained networks as a plain diffusers pipeline folder."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from diffusers import StableDiffusionPipeline

from training import networks
from training.networks import JUDGE_SIZE, build_scheduler
from training.vocabulary import PHRASES, STYLES, build_tokenizer

JUDGE_PREPROCESSOR = {
    "image_processor_type": "CLIPImageProcessor",
    "do_convert_rgb": True,
    "do_resize": True,
    "size": {"height": JUDGE_SIZE, "width": JUDGE_SIZE},
    "resample": 2,
    "do_center_crop": False,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
}


def export_model(work: Path, folder: Path, unet_name: str) -> None:
    """Gathers the stages' checkpoints, with the "student" or the "teacher" as the UNet."""

    def load(network: Any, name: str) -> Any:
        return networks.load_frozen(network, work / f"{name}.safetensors", torch.device("cpu"))

    write_pipeline(
        folder,
        load(networks.build_vae(), "vae"),
        load(networks.build_text_encoder(), "text_encoder"),
        load(networks.build_unet(), unet_name),
        json.loads((work / "preview.json").read_text()),
    )


def write_pipeline(
    folder: Path, vae: Any, text_encoder: Any, unet: Any, preview: dict[str, Any]
) -> None:
    """`preview` holds the linear map from latents to RGB."""
    pipeline: Any = StableDiffusionPipeline
    pipeline(
        vae=vae.half(),
        text_encoder=text_encoder.half(),
        tokenizer=build_tokenizer(),
        unet=unet.half(),
        scheduler=build_scheduler(),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder)
    _write_json(folder / "anagram.json", {"subjects": PHRASES, "styles": STYLES, **preview})


def write_judge(folder: Path, judge: Any) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    judge.half().save_pretrained(folder)
    build_tokenizer().save_pretrained(folder)
    # ComfyUI may have transformers 4, which knows the tokenizer's class only by this name.
    about = json.loads((folder / "tokenizer_config.json").read_bytes())
    about["tokenizer_class"] = "PreTrainedTokenizerFast"
    _write_json(folder / "tokenizer_config.json", about)
    _write_json(folder / "preprocessor_config.json", JUDGE_PREPROCESSOR)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")
