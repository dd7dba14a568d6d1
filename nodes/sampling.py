"""Nodes that paint: they translate their inputs for the core, and its results for the host."""

import logging
from collections.abc import Sequence
from typing import Any

import comfy.sample
import latent_preview
import torch
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar, reshape_mask
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.options import options_of
from ..anagram_core.s2co.job import InitImage
from ..anagram_core.s2co.result import DIVERGED
from ..anagram_core.s2co.rules import check_size, settings_for
from ..anagram_core.s2co.sampling import Progress
from ..anagram_core.settings import (
    COUNT,
    PRESETS,
    SCALE,
    SEED,
    UPSCALE_DENOISE,
    Optimizer,
    Settings,
)
from ..anagram_core.views import PIXELS_PER_CELL
from .host.conditioning import for_any_size, job_of, view_of, with_negative
from .host.fusing import FusingGuider
from .host.guider import S2COGuider, check_model
from .host.parts import option_of, with_values
from .host.runs import RUN, Run, finish_of, run_of, runs_of
from .host.vae import HostVAE, still
from .presets import override_input, overrides_among, preset_input
from .sockets import (
    CATEGORY,
    NEGATIVE,
    PICTURE,
    VIEW,
    HostConditioning,
    OptimizerSocket,
    advanced,
    card_of,
    negative_input,
    picture_outputs,
    pixels_of,
    prompt_input,
    prompts_among,
    vae_input,
    widget,
    with_views,
)

# An empty latent says in these which model's cells it is counted in.
_CELL_SIZE, _CELL_FRAMES = "downscale_ratio_spacial", "downscale_ratio_temporal"
# The same in every preset.
_LATER: dict[str, dict[str, Any]] = {
    "denoise": {"step": 0.01},
    "route": {},
    "stepping": {},
    "first_timestep": {},
}
_OFTEN_SET = ("iterations", "optimized_steps", "null_rate", "latent_rate", "percentile")
_SHRUNK = (
    "The picture is {}x{}, as this model would scribble at {}x{}. Anagram Upscale enlarges it."
)


class Sampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        limits = dict(options_of(Settings))
        schema = io.Schema(
            node_id="AnagramSampler",
            display_name="Anagram Sampler (Illusion)",  # older editors search the names alone
            category=CATEGORY,
            description="Denoises one latent under two to four prompts, each in its own view.",
            inputs=[
                io.Model.Input("model", tooltip="SD, SDXL or the pocket model. LoRAs apply."),
                prompt_input(1),
                prompt_input(2),
                io.Latent.Input(
                    "latent",
                    tooltip="Gives the size and the batch. With denoise below 1, or a noise mask, "
                    "it is the picture to start from.",
                ),
                widget("seed", SEED, control_after_generate=True),
                preset_input(),
                override_input("steps"),
                override_input("cfg", step=0.05),
                advanced(override_input("drafts")),
                advanced(override_input("independence", step=0.05, round=0.01)),
                prompt_input(3, optional=True),
                prompt_input(4, optional=True),
                OptimizerSocket.Input("optimizer", optional=True, tooltip="Replaces the preset's."),
                negative_input(),
                vae_input(),
                *(
                    advanced(widget(name, limits[name], optional=True, **extras))
                    for name, extras in _LATER.items()
                ),
            ],
            outputs=[io.Latent.Output()],
        )
        return _with_notices(schema)

    @classmethod
    def execute(
        cls,
        model: Any,
        latent: dict[str, Any],
        seed: int,
        preset: str,
        optimizer: Optimizer | None = None,
        negative: HostConditioning | None = None,
        vae: Any = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        check_model(model)
        card, changes = card_of(model), overrides_among(inputs)
        changes |= {name: inputs[name] for name in _LATER if name in inputs}
        prompts = [with_negative(prompt, negative) for prompt in prompts_among(inputs)]
        views = [view_of(prompt) for prompt in prompts]
        given, latent = latent, _in_cells_of(model, latent)
        init = _init_image(model, latent, changes.get("denoise", 1))
        settings = settings_for(
            card.settings(preset),
            changes | (finish_of(given) if init else {}),
            views,
            optimizer=optimizer,
            has_init=init is not None,
            has_mask="noise_mask" in latent,
            has_negative=any(option_of(prompt, NEGATIVE) for prompt in prompts),
            has_picture=any(option_of(prompt, PICTURE) for prompt in prompts),
        )
        size = asked = _size_of(latent)
        check_size(asked, views)
        if init or any("area" in options for prompt in prompts for _, options in prompt):
            card.check_size(asked, settings.denoise)  # these would not shrink along
        else:
            size = card.drawable(asked)
        job = job_of(prompts, settings, size, _seeds(seed, latent, len(latent["samples"])), init)
        notices = [] if size == asked else [_SHRUNK.format(*size, *asked)]
        return _painted(S2COGuider(model, prompts, job, vae), latent, seed, notices)


def _in_cells_of(model: Any, latent: dict[str, Any]) -> dict[str, Any]:
    """An empty latent gets the model's channels and cell size. A still has no frames to count."""
    cell = {key: latent[key] for key in latent.keys() & {_CELL_SIZE}}
    samples = comfy.sample.fix_empty_latent_channels(model, still(latent["samples"]), **cell)
    kept = {key: latent[key] for key in latent.keys() - {_CELL_SIZE, _CELL_FRAMES}}
    return kept | {"samples": samples}


def _init_image(model: Any, latent: dict[str, Any], denoise: float) -> InitImage | None:
    if denoise == 1 and "noise_mask" not in latent:
        return None
    samples = latent["samples"]
    if samples.shape[1] != (channels := model.get_model_object("latent_format").latent_channels):
        raise AnagramError(
            f"The latent has {samples.shape[1]} channels, but the model reads {channels}. "
            "Encode the picture with the VAE that came with the model."
        )
    content = model.model.process_latent_in(samples.float())
    return InitImage(content, _mask_of(latent, samples), is_latent=True)


def _mask_of(latent: dict[str, Any], like: Tensor) -> Tensor | None:
    """Stretched to fit, as the stock samplers do."""
    shape = len(like), 1, *like.shape[-2:]
    return reshape_mask(latent["noise_mask"], shape).float() if "noise_mask" in latent else None


def _size_of(latent: dict[str, Any]) -> tuple[int, int]:
    rows, columns = latent["samples"].shape[-2:]
    return columns * PIXELS_PER_CELL, rows * PIXELS_PER_CELL


def _seeds(seed: int, latent: dict[str, Any], batch: int) -> list[int]:
    COUNT.check("The batch", batch)
    places = latent.get("batch_index", ())
    return [seed + place for place in (places if len(places) == batch else range(batch))]


def _with_notices(schema: io.Schema) -> io.Schema:
    """Newer hosts then repeat a cached node's notices. Older ones have no such argument."""
    schema.has_intermediate_output = True
    return schema


def _painted(
    guider: S2COGuider, latent: dict[str, Any], seed: int, notices: Sequence[str] = ()
) -> io.NodeOutput:
    samples, result = guider.paint(seed, progress=_progress(guider.model_patcher))
    notices = [*notices, *([DIVERGED] if result.diverged.any() else [])]
    for notice in notices:
        logging.warning("Anagram: %s", notice)
    run = Run.of(guider.model_patcher, result, samples, guider.conditionings)
    # Programs read "text". Other nodes give that too, so web/notices.js has a key of its own.
    shown = {"text": notices, "anagram_notices": notices}
    return io.NodeOutput(latent | {"samples": samples, RUN: run}, ui=shown)


def _progress(model: Any) -> Progress:
    previewer = latent_preview.get_previewer(model.load_device, model.model.latent_format)
    bar = ProgressBar(1)

    def report(done: int, total: int, denoised: Tensor | None) -> None:
        throw_exception_if_processing_interrupted()
        preview = None
        if previewer and denoised is not None:
            preview = previewer.decode_latent_to_preview_image("JPEG", denoised)
        bar.update_absolute(done, total, preview)

    return report


class OptimizerNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        widgets = [widget(name, option) for name, option in options_of(Optimizer)]
        return io.Schema(
            node_id="AnagramOptimizer",
            display_name="Anagram Optimizer (DCT-VLC)",
            category=CATEGORY,
            description="Replaces the preset's structure and semantic optimization. "
            "The defaults are the published ones, for SDXL-Turbo.",
            inputs=[each if each.id in _OFTEN_SET else advanced(each) for each in widgets],
            outputs=[OptimizerSocket.Output(display_name="optimizer")],
        )

    @classmethod
    def execute(cls, **options: Any) -> io.NodeOutput:
        return io.NodeOutput(Optimizer(**options))


class Guider(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        limits = dict(options_of(Settings))
        return io.Schema(
            node_id="AnagramGuider",
            display_name="Anagram Guider",
            category=CATEGORY,
            description="Blends up to four views under any sampler and schedule, on any model: "
            "SD3, Flux and Qwen-Image too. Connect it to Sampler Custom Advanced.",
            inputs=[
                io.Model.Input("model", tooltip="Any model that draws pictures."),
                prompt_input(1),
                widget("cfg", limits["cfg"], default=1.0, step=0.05),
                widget("fusion", limits["fusion"], default="mean"),
                advanced(widget("route", limits["route"])),
                advanced(widget("detail", limits["detail"], step=0.05)),
                *(prompt_input(number, optional=True) for number in (2, 3, 4)),
                negative_input(),
                vae_input(),
            ],
            outputs=[io.Guider.Output()],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        cfg: float,
        fusion: str,
        route: str,
        detail: float,
        negative: HostConditioning | None = None,
        vae: Any = None,
        **prompts: HostConditioning,
    ) -> io.NodeOutput:
        options = {"cfg": cfg, "fusion": fusion, "route": route, "detail": detail}
        settings = PRESETS["average"].changed(
            **options, null="empty_prompt" if cfg > 1 else "zeros"
        )
        conditionings = [with_negative(prompt, negative) for prompt in prompts_among(prompts)]
        return io.NodeOutput(FusingGuider(model, conditionings, settings, vae))


class Upscale(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        schema = io.Schema(
            node_id="AnagramUpscale",
            display_name="Anagram Upscale",
            category=CATEGORY,
            description="Enlarges an anagram and refines all its views together, so none is lost.",
            inputs=[
                io.Model.Input("model", tooltip="The model that made it."),
                io.Latent.Input("latent", tooltip="From the Anagram Sampler."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                widget("seed", SEED, control_after_generate=True),
                widget("scale", SCALE, step=0.25, round=0.01),
                widget("denoise", UPSCALE_DENOISE, step=0.01),
                io.Image.Input(
                    "picture",
                    optional=True,
                    tooltip="The picture as an upscale model enlarged it, for a sharper start.",
                ),
            ],
            outputs=[io.Latent.Output()],
        )
        return _with_notices(schema)

    @classmethod
    def execute(
        cls,
        model: Any,
        latent: dict[str, Any],
        vae: Any,
        seed: int,
        scale: float,
        denoise: float,
        picture: Tensor | None = None,
    ) -> io.NodeOutput:
        check_model(model)
        run = run_of(latent)
        cells = run.result.latents.shape[-2:]
        prompts = [
            with_values(for_any_size(conditioning, cells), {VIEW: view})
            for conditioning, view in zip(run.conditionings, run.views, strict=True)
        ]
        if picture is None:
            pictures = run.pictures(latent["samples"], HostVAE(vae))
        else:
            pictures = pixels_of(picture) / 255
        seeds = _seeds(seed, latent, len(pictures))
        init = InitImage(pictures, _mask_of(latent, pictures))
        job = job_of(prompts, run.result.settings, _size_of(latent), seeds, init)
        job = job.upscaled(pictures, seeds, scale, denoise)
        card_of(model).check_size(job.size, denoise)
        larger = {key: latent[key] for key in latent.keys() & {"noise_mask", "batch_index"}}
        if len(pictures) != len(latent["samples"]):
            larger.pop("batch_index", None)
        return _painted(S2COGuider(model, prompts, job, vae), larger, seed)


class Decode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramDecode",
            display_name="Anagram Decode",
            category=CATEGORY,
            description="Decodes an anagram, and gives the picture and each of its views.",
            inputs=[
                io.Latent.Input("latent", tooltip="From the Anagram Sampler, Guider or Upscale."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                io.Boolean.Input(
                    "finish", default=True, tooltip="Apply the preset's contrast and brightness."
                ),
            ],
            outputs=picture_outputs(),
        )

    @classmethod
    def execute(cls, latent: dict[str, Any], vae: Any, finish: bool) -> io.NodeOutput:
        images = [
            with_views(run.pictures(run.samples, HostVAE(vae), finish), run.views)
            for run in runs_of(latent)
        ]
        return io.NodeOutput(*map(torch.cat, zip(*images, strict=True)))
