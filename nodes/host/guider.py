"""Running the core's sampler inside the host's own sampling entry.

That entry loads the model and its LoRAs, prepares ControlNets, and runs other packs' wrappers.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import comfy.samplers
import comfy.utils
import torch
from comfy.model_patcher import create_model_options_clone
from comfy.model_sampling import CONST
from comfy.patcher_extension import WrappersMP, add_wrapper
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.method.noise import Noise, trailing_sigmas
from ...anagram_core.method.parts import in_parts, pictures_at_once
from ...anagram_core.method.routes import Route
from ...anagram_core.method.sampler import Origin, Progress, Samples, sample
from ...anagram_core.runtime.patching import swapped
from ...anagram_core.settings import Settings
from ...anagram_core.sizes import check_size
from ...anagram_core.views import check_views
from ...anagram_core.views.step import PIXELS_A_CELL
from ..runs import Run
from ..sockets import Conditioning
from .capture import CAPTURE, as_output, file_maps
from .codec import HostCodec
from .conditioning import (
    check_widths,
    entries_of,
    main_entry,
    prompts_of,
    route_of,
    view_of,
    with_negative,
)
from .denoiser import HostDenoiser
from .gradients import differentiable
from .memory import Need
from .results import run_from
from .stand_ins import stand_ins
from .tap import is_unet


class MethodGuider(comfy.samplers.CFGGuider):
    def __init__(
        self,
        model: Any,
        conditionings: Sequence[Conditioning],
        negative: Conditioning | None,
        settings: Settings,
        vae: Any = None,
    ) -> None:
        _check_model(model)
        views = [view_of(conditioning) for conditioning in conditionings]
        check_views(views)
        self.captures = bool(model.get_wrappers(WrappersMP.OUTER_SAMPLE, CAPTURE))
        if self.captures:  # this sampler reads the maps anyway
            model = model.clone()
            model.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, CAPTURE)
        super().__init__(model)
        self.model_options = create_model_options_clone(model.model_options)
        self.conditionings = [with_negative(each, negative) for each in conditionings]
        check_widths(self.conditionings, model)
        self.settings = settings.suited_to(views)
        self.codec = HostCodec(vae, model) if vae else None
        self.prompts = prompts_of(self.conditionings, settings)
        self.optimizes = self.settings.optimizer.iterations_at(0) > 0
        entries = [options for conditioning in conditionings for _, options in conditioning]
        if self.optimizes and any(options.get("hooks") for options in entries):
            raise AnagramError(
                "Hooks change the weights between a pass and its gradient. Load the LoRA on the "
                "model, or connect an Anagram Optimizer with 0 iterations."
            )
        self.plain = (
            len(entries) == len(conditionings)
            and not any(options.keys() & {"control", "gligen", "hooks"} for options in entries)
            and not _runs_foreign_code(model)
        )
        for view, conditioning in enumerate(conditionings):
            self._set_view(view, conditioning)

    def _set_view(self, view: int, conditioning: Conditioning) -> None:
        def pooled(options: dict[str, Any]) -> dict[str, Any]:
            if self.settings.pooled or options.get("pooled_output") is None:
                return options
            return options | {"pooled_output": torch.zeros_like(options["pooled_output"])}

        null = self.prompts.null.map(lambda tensor: tensor[view])
        # The null keeps its prompt's ControlNet and size conditioning.
        null_options = main_entry(conditioning)[1] | {"pooled_output": null.pooled}
        self.inner_set_conds(
            {
                f"prompt_{view}": [[text, pooled(options)] for text, options in conditioning],
                f"null_{view}": [[null.embedding, null_options]],
            }
        )

    def generate(
        self,
        latent: Tensor,
        noise: Noise,
        seed: int,
        progress: Progress | None = None,
        mask: Tensor | None = None,
        pictures: Tensor | None = None,
    ) -> tuple[Tensor, Run, Samples]:
        """Return the latent as the host stores it, and all that the sampler found.

        Below a denoise of 1, or outside `mask`, it keeps to `pictures`, or else to `latent`.
        """
        height, width = (PIXELS_A_CELL * side for side in latent.shape[-2:])
        check_size((width, height), ())
        route = route_of(self.conditionings, (width, height), self.codec, self.settings)
        origin = self._origin(route, latent, mask, pictures)
        schedule = self.model_patcher.get_model_object("model_sampling").sigmas
        sigmas = torch.tensor(trailing_sigmas(schedule, self.settings))
        need = None
        if self.optimizes:
            need = Need.of(self.model_patcher, len(route.views), latent[0, 0].numel())
            add_wrapper(WrappersMP.PREPARE_SAMPLING, need.reserve, self.model_options, True)
        sampler = _Sampler(route, noise, origin, progress, need)
        empty = torch.zeros_like(latent)
        result = as_output(self.sample(empty, empty, sampler, sigmas, seed=seed))
        samples = sampler.samples
        if self.captures:
            file_maps(result, samples.maps)
        run = run_from(self.model_patcher, route, result, *samples.last, self.conditionings)
        losses = {step: values.cpu() for step, values in samples.losses.items()}
        return result, replace(run, losses=losses), samples

    def _origin(
        self, route: Route, latent: Tensor, mask: Tensor | None, pictures: Tensor | None
    ) -> Origin | None:
        if self.settings.denoise == 1 and mask is None:
            return None
        device = self.model_patcher.load_device
        if pictures is None:
            seen = route.seen_in(self.model_patcher.model.process_latent_in(latent.float()))
        else:
            seen = route.encoded(pictures)
        if mask is not None:
            mask = comfy.utils.reshape_mask(mask, latent.shape)[:, :1].to(device, seen.dtype)
        return Origin(seen.to(device), mask)


@dataclass
class _Sampler(comfy.samplers.Sampler):
    route: Route
    noise: Noise
    origin: Origin | None
    progress: Progress | None
    need: Need | None

    def sample(
        self,
        guider: MethodGuider,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        _callback: Any,
        empty: Tensor,
        *_: Any,
    ) -> Tensor:
        batch = len(empty)
        entries = [entries_of(guider, view) for view in range(len(self.route.views))]
        at_once, lean = self.need.fit(sigmas.device) if self.need else (batch, False)
        fewest = 1
        if not guider.plain or guider.prompts.text.embedding.shape[1] > 1:
            # Hints, masks and prompts may differ along the batch, so it has to stay whole.
            at_once, lean, fewest = batch, lean or at_once < batch, batch
        elif sigmas.is_cpu:
            at_once = min(at_once, pictures_at_once(empty[0, 0].numel() * PIXELS_A_CELL**2))
        denoiser = HostDenoiser(
            guider.inner_model,
            [prompt for prompt, _ in entries],
            [null for _, null in entries],
            extra_args["model_options"],
            guider.plain,
            lean,
        )
        models = [guider.inner_model, *(patcher.model for patcher in guider.loaded_models)]
        adapted = differentiable(models, not guider.plain)
        with (
            swapped(stand_ins(guider.inner_model, sigmas.device) if guider.plain else []),
            adapted if guider.optimizes else nullcontext(nullcontext) as pause,
        ):
            if guider.codec:
                guider.codec.pause = pause
                guider.codec.in_use = [guider.model_patcher, *guider.loaded_models]
            prompts = guider.prompts.to(sigmas.device)  # copies, so no longer inference tensors
            run = partial(sample, denoiser, prompts, self.route, sigmas.tolist())
            self.samples = in_parts(
                run, self.noise, self.origin, self.progress, batch, at_once, fewest
            )
            return self.route.latent(*self.samples.last).clone()


def _runs_foreign_code(model: Any) -> bool:
    """Whether anything but weights has been patched."""
    options = dict(model.model_options)
    inner = options.pop("transformer_options", {})
    return bool(
        options
        or any(inner.values())
        or any(model.wrappers.values())
        or model.injections
        or model.object_patches.keys() - {"model_sampling", "manual_cast_dtype"}
    )


def _check_model(model: Any) -> None:
    network = model.get_model_object("diffusion_model")
    if not is_unet(network) or isinstance(model.get_model_object("model_sampling"), CONST):
        raise AnagramError(
            "The Anagram Sampler and Anagram Upscale need a UNet that predicts noise or v, as SD "
            f"and SDXL do. With this model ({type(model.model).__name__}), use the Anagram Guider "
            "and Sampler Custom Advanced, which can also refine an enlarged picture."
        )
