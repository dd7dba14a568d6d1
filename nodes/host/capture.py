"""Recording keyword maps under any sampler."""

from collections.abc import Sequence
from typing import Any

import torch
from comfy import latent_formats, model_management
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...anagram_core.errors import AnagramError
from ...anagram_core.models.cross_attention import CrossAttentionObserver, cross_attention_layers
from ...anagram_core.views import PIXELS_PER_CELL
from .conditioning import conds_of, positives_of
from .hooks import AttentionHook, JointAttentionHook, has_joint_attention, is_unet, on_one_device
from .lineage import copies, denoised_output, note_maker, upstream
from .regions import Entries, is_unlimited, keyword_map
from .runs import MAPS

CAPTURE = "anagram_capture"
_CALLBACK = 5  # its place among the arguments of the host's outer_sample
_PIXELS_PER_CELL = WeakIdKeyDictionary()  # by samples, as MAPS is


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


def capturing(model: Any) -> Any:
    observing_hook(model)
    patched = model.clone()
    patched.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, CAPTURE)
    patched.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, CAPTURE, _record)
    return patched


def captured_maps(samples: Tensor) -> Sequence[tuple[Tensor, int]]:
    """Each picture's maps, (steps, prompts, 1, grid...), and the pixels along a cell's side."""
    batches, found = [samples] if samples in MAPS else upstream(MAPS), []
    for row, places in enumerate(copies(samples, batches)):
        if not places:
            raise AnagramError(
                f"No attention was recorded for picture {row + 1} of this latent. Put Anagram "
                "Attention Capture on the sampler's model, and connect the sampler's latent "
                "before any node changes it."
            )
        maps, *others = (MAPS[batches[number]][:, :, at] for number, at in places)
        if not all(torch.equal(maps, other) for other in others):
            raise AnagramError(
                f"Two samplers with different keywords both made picture {row + 1} of this latent, "
                "so it is not known which are meant. Connect one sampler's latent."
            )
        found.append((maps, _PIXELS_PER_CELL.get(batches[places[0][0]], PIXELS_PER_CELL)))
    return tuple(found)


def pixels_per_cell(model: Any) -> int:
    latent_format = model.get_model_object("latent_format")
    usual = 16 if isinstance(latent_format, latent_formats.Flux2) else PIXELS_PER_CELL
    return getattr(latent_format, "spacial_downscale_ratio", usual)  # older hosts do not say


def as_output(latent: Tensor) -> Tensor:
    """Move a result as the sampler nodes will, so that they return this very tensor."""
    dtype = getattr(model_management, "intermediate_dtype", lambda: torch.float32)()
    return latent.to(model_management.intermediate_device(), dtype)


def _record(executor: Any, *args: Any, **kwargs: Any) -> Tensor:
    guider, callback = executor.class_obj, args[_CALLBACK]
    hook = observing_hook(guider.model_patcher)
    prompts: list[Entries] = []
    for entries in positives_of(guider):
        prompts += [[entry] for entry in entries if is_unlimited(entry)] or [entries]
    for entries in prompts:
        hook.conds |= conds_of(entries, guider.model_patcher.load_device)

    def running(prompts: list[Entries]) -> list[Entries]:
        """The host works out areas and steps only once it has loaded the model."""
        by_uuid = {entry["uuid"]: entry for entries in positives_of(guider) for entry in entries}
        return [[by_uuid[entry["uuid"]] for entry in entries] for entries in prompts]

    steps: list[Tensor] = []
    last: list[Tensor] = []

    def report(step: int, denoised: Tensor, *rest: Any) -> None:
        last[:] = [denoised]
        if callback:
            callback(step, denoised, *rest)

    def end_step(predict: Any, x: Tensor, sigma: Tensor, options: Any, *rest: Any) -> Tensor:
        denoised = predict(x, sigma, on_one_device(options), *rest)
        found: list[Any] = [keyword_map(hook.maps, each, x, sigma) for each in running(prompts)]
        hook.maps = {}
        if found and all(maps is not None for maps in found):  # a cache may have skipped a pass
            steps.append(torch.stack(found))
        return denoised

    # These options are the guider's copy for this one run.
    for kind, wrapper in (hook.WRAPS, hook), (WrappersMP.PREDICT_NOISE, end_step):
        add_wrapper_with_key(kind, CAPTURE, wrapper, guider.model_options, is_model_options=True)
    latent = as_output(executor(*args[:_CALLBACK], report, *args[_CALLBACK + 1 :], **kwargs))
    if steps:
        model, maps = guider.model_patcher, torch.stack(steps).cpu()
        for samples in latent, *(denoised_output(model, latent, each) for each in last):
            MAPS[samples], _PIXELS_PER_CELL[samples] = maps, pixels_per_cell(model)
            note_maker(samples)
    return latent
