"""The node that samples all views at once."""

import logging
from dataclasses import replace
from typing import Any

import comfy.sample
import latent_preview
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io
from server import PromptServer
from torch import Tensor

from ..anagram_core.card import AUTO
from ..anagram_core.errors import AnagramError
from ..anagram_core.method.noise import seeded_noise
from ..anagram_core.method.sampler import Progress
from ..anagram_core.options import options_of
from ..anagram_core.settings import COUNT, PRESETS, SEED, Optimizer, Settings
from .host.codec import still
from .host.conditioning import option_of, view_of
from .host.guider import MethodGuider
from .runs import RUN
from .sockets import (
    CATEGORY,
    NEGATIVE,
    Conditioning,
    OptimizerSocket,
    advanced,
    card_of,
    negative_input,
    prompt_input,
    prompts_among,
    vae_input,
    widget,
)

# The settings that have a widget, and the value with which each leaves the preset's alone.
_UNSET = {"steps": 0, "cfg": 0, "drafts": 0, "independence": -1}
# The same in every preset.
_LATER: dict[str, dict[str, Any]] = {
    "denoise": {"step": 0.01},
    "route": {},
    "stepping": {},
    "first_timestep": {},
}


class Sampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        limits = dict(options_of(Settings))

        def override(name: str, **extras: Any) -> Any:
            unset = _UNSET[name]
            tooltip = f"{limits[name].help} {unset} takes the preset's."
            return widget(name, limits[name], default=unset, min=unset, tooltip=tooltip, **extras)

        return io.Schema(
            node_id="AnagramSampler",
            display_name="Anagram Sampler",
            category=CATEGORY,
            description="Denoises one latent under two to four prompts, each in its own view.",
            inputs=[
                io.Model.Input("model", tooltip="SD, SDXL or the pocket model, LoRAs and all."),
                prompt_input(1),
                prompt_input(2),
                io.Latent.Input(
                    "latent",
                    tooltip="Gives the size and the batch. With denoise below 1, or a noise mask, "
                    "it is the picture to start from.",
                ),
                widget("seed", SEED, control_after_generate=True),
                io.Combo.Input(
                    "preset",
                    options=[AUTO, *PRESETS],
                    tooltip="auto is the model's own: published, unless it is the pocket model.",
                ),
                override("steps"),
                override("cfg", step=0.05),
                advanced(override("drafts")),
                advanced(override("independence", step=0.05, round=0.01)),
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
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        latent: dict[str, Any],
        seed: int,
        preset: str,
        optimizer: Optimizer | None = None,
        negative: Conditioning | None = None,
        vae: Any = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        changes = {name: inputs[name] for name, unset in _UNSET.items() if inputs[name] != unset}
        changes |= {name: inputs[name] for name in _LATER if name in inputs}
        settings = card_of(model).settings(preset, **changes)
        if settings.denoise < 1 or "noise_mask" in latent:
            settings = settings.unfinished
        connected = prompts_among(inputs)
        if negative or any(option_of(prompt, NEGATIVE) for prompt in connected):
            settings.check_negative()
        if optimizer:
            views = [view_of(prompt) for prompt in connected]
            settings = replace(settings, optimizer=optimizer).suited_to(views, True)
        guider = MethodGuider(model, connected, negative, settings, vae)
        return sampled(guider, latent, seed, cls.hidden.unique_id)


def sampled(
    guider: MethodGuider,
    latent: dict[str, Any],
    seed: int,
    node_id: str,
    pictures: Tensor | None = None,
) -> io.NodeOutput:
    model, given, mask = guider.model_patcher, still(latent["samples"]), latent.get("noise_mask")
    COUNT.check("The batch", len(given))
    starts_from_it = guider.settings.denoise < 1 or mask is not None
    start = comfy.sample.fix_empty_latent_channels(model, given if starts_from_it else given * 0)
    if start.shape[1] != (channels := model.get_model_object("latent_format").latent_channels):
        raise AnagramError(
            f"The latent has {start.shape[1]} channels, but the model reads {channels}. "
            "Encode the picture with the VAE that came with the model."
        )
    seeds = [seed + index for index in latent.get("batch_index", range(len(start)))]
    noise = seeded_noise(seeds, start.shape[1:], model.load_device)
    result, run, samples = guider.generate(start, noise, seed, _progress(model), mask, pictures)
    for warning in samples.warnings:
        logging.warning("Anagram: %s", warning)
        PromptServer.instance.send_progress_text(warning, node_id)
    return io.NodeOutput(latent | {"samples": result, RUN: run}, ui={"text": samples.warnings})


def _progress(model: Any) -> Progress:
    previewer = latent_preview.get_previewer(model.load_device, model.model.latent_format)
    bar = ProgressBar(1)

    def report(done: int, total: int, clean: Tensor | None) -> None:
        throw_exception_if_processing_interrupted()
        preview = None
        if previewer and clean is not None:
            preview = previewer.decode_latent_to_preview_image("JPEG", clean)
        bar.update_absolute(done, total, preview)

    return report
