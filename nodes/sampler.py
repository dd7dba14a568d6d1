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
from ..anagram_core.noise import seeded_noise
from ..anagram_core.options import options_of
from ..anagram_core.sampler import Progress
from ..anagram_core.scores import side_by_side
from ..anagram_core.settings import PRESETS, SEED, Optimizer, Settings
from ..anagram_core.views import MAX_VIEWS
from .host.conditioning import main_entry
from .host.guider import AnagramGuider
from .sockets import (
    CATEGORY,
    RUN,
    WORDING,
    Conditioning,
    OptimizerSocket,
    Run,
    advanced,
    card_of,
    widget,
)

# The settings that have a widget, and the value with which each leaves the preset's alone.
_UNSET = {"steps": 0, "cfg": 0, "drafts": 0, "independence": -1}


class Sampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        limits = dict(options_of(Settings))

        def override(name: str, **extras: Any) -> Any:
            unset = _UNSET[name]
            tooltip = f"{limits[name].help} {unset} takes the preset's."
            return widget(name, limits[name], default=unset, min=unset, tooltip=tooltip, **extras)

        def prompt(number: int) -> Any:
            tooltip = f"What view {number} shows. Anagram Set View says which view that is."
            return io.Conditioning.Input(f"prompt_{number}", optional=number > 2, tooltip=tooltip)

        return io.Schema(
            node_id="AnagramSampler",
            display_name="Anagram Sampler",
            category=CATEGORY,
            description="Denoises one latent under two to four prompts, each in its own view.",
            inputs=[
                io.Model.Input("model", tooltip="SDXL-Turbo or the pocket model, LoRAs and all."),
                prompt(1),
                prompt(2),
                io.Latent.Input("latent", tooltip="An empty latent: gives the size and the batch."),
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
                prompt(3),
                prompt(4),
                OptimizerSocket.Input("optimizer", optional=True, tooltip="Replaces the preset's."),
                io.Conditioning.Input(
                    "negative", optional=True, tooltip="What no view should show. Needs cfg over 1."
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
        **inputs: Any,
    ) -> io.NodeOutput:
        if "noise_mask" in latent:
            raise AnagramError("The Anagram Sampler makes whole pictures. Remove the noise mask.")
        settings = card_of(model).settings(preset)
        changes = {name: inputs[name] for name, unset in _UNSET.items() if inputs[name] != unset}
        settings = replace(settings, optimizer=optimizer or settings.optimizer, **changes)
        if negative is not None:
            settings.check_negative()
        prompts = (inputs.get(f"prompt_{view + 1}") for view in range(MAX_VIEWS))
        connected = [prompt for prompt in prompts if prompt is not None]
        guider = AnagramGuider(model, connected, negative, settings)
        empty = comfy.sample.fix_empty_latent_channels(model, latent["samples"] * 0)
        seeds = [seed + index for index in latent.get("batch_index", range(len(empty)))]
        noise = seeded_noise(seeds, empty.shape[1:], model.load_device)
        result, samples = guider.generate(empty, noise, seed, _progress(model))
        for warning in samples.warnings:
            logging.warning("Anagram: %s", warning)
            PromptServer.instance.send_progress_text(warning, cls.hidden.unique_id)
        losses = {step: values.cpu() for step, values in samples.losses.items()}
        wordings = tuple(main_entry(prompt)[1].get(WORDING, "") for prompt in connected)
        apart = side_by_side(samples.maps[-1]).cpu()
        run = Run(guider.prompts.views, settings, losses, wordings, apart)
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
