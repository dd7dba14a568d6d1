"""Recording keyword maps under any sampler."""

from collections.abc import Iterable
from typing import Any

import torch
from comfy import model_management
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.models.cross_attention import CrossAttentionObserver, cross_attention_layers
from .conditioning import cond_of, is_unlimited
from .hooks import AttentionHook, JointAttentionHook, has_joint_attention, is_unet, on_one_device
from .runs import MAPS

CAPTURE = "anagram_capture"


def observing_hook(model: Any) -> AttentionHook | JointAttentionHook:
    """A wrapper that reads the model's keyword maps and changes nothing."""
    network = model.get_model_object("diffusion_model")
    if has_joint_attention(network):
        return JointAttentionHook(network)
    if is_unet(network):
        return AttentionHook(CrossAttentionObserver(cross_attention_layers(network)))
    raise AnagramError(
        f"Keyword attention cannot be read from this model ({type(network).__name__}), only from "
        "SD, SDXL, SD3, Flux and Qwen-Image. Use the Anagram Guider with fusion set to mean, and "
        "no Attention Capture."
    )


def watch(
    hook: AttentionHook | JointAttentionHook, entries: Iterable[dict[str, Any]], guider: Any
) -> list[Any]:
    """Have `hook` read those of a running guider's entries that cover all. Return their uuids."""
    device = guider.model_patcher.load_device
    conds = {
        entry["uuid"]: cond_of(entry["cross_attn"], entry).map(lambda tensor: tensor.to(device))
        for entry in filter(is_unlimited, entries)
    }
    hook.conds |= conds
    return list(conds)


def capturing(model: Any) -> Any:
    observing_hook(model)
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


def as_output(latent: Tensor) -> Tensor:
    """Move a result as the sampler nodes will, so that they return this very tensor."""
    dtype = getattr(model_management, "intermediate_dtype", lambda: torch.float32)()
    return latent.to(model_management.intermediate_device(), dtype)


def _record(executor: Any, *args: Any, **kwargs: Any) -> Tensor:
    guider = executor.class_obj
    hook = observing_hook(guider.model_patcher)
    for name, entries in guider.conds.items():
        if name.startswith(("positive", "prompt_")):  # a stock guider's, or each view's
            watch(hook, entries, guider)
    steps: list[Tensor] = []

    def end_step(predict: Any, x: Tensor, sigma: Tensor, options: Any, *rest: Any) -> Tensor:
        denoised = predict(x, sigma, on_one_device(options), *rest)
        maps, hook.maps = hook.maps, {}
        if maps and maps.keys() == hook.conds.keys():  # a cache such as EasyCache skips passes
            steps.append(torch.stack([maps[uuid] for uuid in hook.conds]))
        return denoised

    # These options are the guider's copy for this one run.
    for kind, wrapper in (hook.WRAPS, hook), (WrappersMP.PREDICT_NOISE, end_step):
        add_wrapper_with_key(kind, CAPTURE, wrapper, guider.model_options, is_model_options=True)
    latent = as_output(executor(*args, **kwargs))
    if steps:
        MAPS[latent] = torch.stack(steps).cpu()
    return latent
