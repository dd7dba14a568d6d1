"""Recording keyword maps under any sampler."""

from typing import Any

import torch
from comfy import model_management
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...anagram_core.cross_attention import CrossAttentionObserver, cross_attention_layers
from ...anagram_core.errors import AnagramError
from .conditioning import is_unlimited, text_of
from .filed import MAPS
from .tap import Tap

CAPTURE = "anagram_capture"


def capturing(model: Any) -> Any:
    cross_attention_layers(model.get_model_object("diffusion_model"))
    patched = model.clone()
    patched.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, CAPTURE)
    patched.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, CAPTURE, _record)
    return patched


def captured_maps(latent: Tensor) -> Tensor:
    """The maps of the run that gave `latent`: (steps, prompts, batch, 1, grid...)."""
    if latent not in MAPS:
        raise AnagramError(
            "No attention was recorded for this latent. Put Anagram Attention Capture on the "
            "sampler's model, and connect the sampler's latent directly."
        )
    return MAPS[latent]


def file_maps(latent: Tensor, maps: Tensor) -> None:
    MAPS[latent] = maps.cpu()


def as_output(latent: Tensor) -> Tensor:
    """Move a result as the sampler nodes will, so that they return this very tensor."""
    dtype = getattr(model_management, "intermediate_dtype", lambda: torch.float32)()
    return latent.to(model_management.intermediate_device(), dtype)


def _record(executor: Any, *args: Any, **kwargs: Any) -> Tensor:
    guider = executor.class_obj
    unet = guider.model_patcher.get_model_object("diffusion_model")
    tap = Tap(CrossAttentionObserver(cross_attention_layers(unet)))
    tap.texts = {
        entry["uuid"]: text_of(entry["cross_attn"], entry).map(
            lambda tensor: tensor.to(guider.model_patcher.load_device)
        )
        for entry in guider.conds.get("positive", [])
        if is_unlimited(entry)
    }
    steps: list[Tensor] = []

    def end_step(predict: Any, *args: Any, **kwargs: Any) -> Tensor:
        denoised = predict(*args, **kwargs)
        if tap.maps:
            steps.append(torch.stack([tap.maps.pop(uuid) for uuid in tap.texts]))
        return denoised

    # These options are the guider's copy for this one run.
    for kind, wrapper in (WrappersMP.DIFFUSION_MODEL, tap), (WrappersMP.PREDICT_NOISE, end_step):
        add_wrapper_with_key(kind, CAPTURE, wrapper, guider.model_options, is_model_options=True)
    latent = as_output(executor(*args, **kwargs))
    if steps:
        file_maps(latent, torch.stack(steps))
    return latent
