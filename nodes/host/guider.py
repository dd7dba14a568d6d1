"""Running the core's pipeline inside the host's own sampling entry.

That entry loads the model and its LoRAs, prepares ControlNets, and runs other packs' wrappers.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import comfy.samplers
import torch
from comfy.model_patcher import create_model_options_clone
from comfy.model_sampling import CONST
from comfy.patcher_extension import WrappersMP, add_wrapper
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.s2co.batching import memory_per_picture
from ...anagram_core.s2co.conditioning import Conditioning
from ...anagram_core.s2co.job import Job
from ...anagram_core.s2co.noise import trailing_sigmas
from ...anagram_core.s2co.pipeline import paint
from ...anagram_core.s2co.result import Result
from ..sockets import CARD, NEGATIVE, HostConditioning
from .autograd import differentiable
from .capture import CAPTURE, as_output
from .conditioning import check_widths, entries_of, main_entry
from .denoiser import HostDenoiser
from .hooks import is_unet
from .memory import bytes_per_cell_of, reserve_memory
from .parts import option_of
from .regions import SHARES, check_coverage, is_unlimited
from .runs import MAPS
from .vae import HostVAE


class S2COGuider(comfy.samplers.CFGGuider):
    def __init__(
        self, model: Any, conditionings: Sequence[HostConditioning], job: Job, vae: Any = None
    ) -> None:
        check_widths(conditionings, model)
        self.captures = bool(model.get_wrappers(WrappersMP.OUTER_SAMPLE, CAPTURE))
        if self.captures:  # this sampler reads the maps anyway
            model = model.clone()
            model.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, CAPTURE)
        super().__init__(model)
        self.model_options = create_model_options_clone(model.model_options)
        self.conditionings, self.job = conditionings, job
        self.vae = HostVAE(vae, model) if vae else None
        entries = [options for conditioning in conditionings for _, options in conditioning]
        if job.settings.optimizes and any(options.get("hooks") for options in entries):
            raise AnagramError(
                "Hooks on a conditioning cannot be used while optimizing. Load the LoRA on the "
                "model, or connect an Anagram Optimizer with 0 iterations."
            )
        negatives = filter(None, (option_of(each, NEGATIVE) for each in conditionings))
        self.plain = (
            all(
                len(each) == 1 and is_unlimited(each[0][1]) for each in (*conditionings, *negatives)
            )
            and not any(options.keys() & {"control", "gligen", "hooks"} for options in entries)
            and not _runs_foreign_code(model)
        )
        cond, uncond = job.conditioning()
        # Hints, areas and prompts may differ along the batch, and the host holds those.
        self.splits_batches = (
            self.plain and cond.embedding.shape[1] == uncond.embedding.shape[1] == 1
        )
        for view, conditioning in enumerate(conditionings):
            self._set_view(view, conditioning, uncond.map(itemgetter(view)))

    def _set_view(self, view: int, conditioning: HostConditioning, uncond: Conditioning) -> None:
        def pooled(options: dict[str, Any]) -> dict[str, Any]:
            if self.job.settings.pooled or options.get("pooled_output") is None:
                return options
            return options | {"pooled_output": torch.zeros_like(options["pooled_output"])}

        # The uncond has its prompt's ControlNet and size conditioning, but an area of its own.
        framing = {k: v for k, v in main_entry(conditioning)[1].items() if k not in SHARES}
        negative = option_of(conditioning, NEGATIVE, [[None, {}]])

        def null(entry: Any) -> list[Any]:
            text, options = entry
            shares = {key: options[key] for key in options.keys() & {*SHARES, "pooled_output"}}
            if entry is main_entry(negative):
                return [uncond.embedding, framing | shares | {"pooled_output": uncond.pooled}]
            return [text, framing | pooled(shares)]

        self.inner_set_conds(
            {
                f"prompt_{view}": [[text, pooled(options)] for text, options in conditioning],
                f"null_{view}": list(map(null, negative)),
            }
        )

    def paint(self, seed: int, **options: Any) -> tuple[Tensor, Result]:
        """The latent as the host stores it, and the result. `options` are the pipeline's."""
        model, job = self.model_patcher, self.job
        schedule = model.get_model_object("model_sampling").sigmas
        sigmas = torch.tensor(trailing_sigmas(schedule, job.settings))
        if job.settings.optimizes:
            reserve = partial(reserve_memory, memory_per_picture(job, bytes_per_cell_of(model)))
            add_wrapper(WrappersMP.PREPARE_SAMPLING, reserve, self.model_options, True)
        channels = model.get_model_object("latent_format").latent_channels
        empty, sampler = torch.zeros(len(job.seeds), channels, *job.cells), _Sampler(options)
        latent = as_output(self.sample(empty, empty, sampler, sigmas, seed=seed))
        if self.captures:
            MAPS[latent] = sampler.result.maps
        return latent, sampler.result


@dataclass
class _Sampler(comfy.samplers.Sampler):
    options: dict[str, Any]

    def sample(
        self,
        guider: S2COGuider,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        _callback: Any,
        noise: Tensor,
        *_: Any,
    ) -> Tensor:
        job, vae = guider.job, guider.vae
        for view in range(len(job.views)):
            check_coverage(*entries_of(guider, view), noise, sigmas)
        denoiser = HostDenoiser(guider, sigmas, extra_args["model_options"])
        models = [guider.inner_model, *(patcher.model for patcher in guider.loaded_models)]
        adapted = differentiable(models, not guider.plain)
        with adapted if job.settings.optimizes else nullcontext(nullcontext) as pause:
            if vae:
                vae.pause, vae.in_use = pause, [guider.model_patcher, *guider.loaded_models]
            results = list(paint(job, denoiser, vae, **self.options))
            self.result = Result.join(results)
            return torch.cat([result.latent(vae) for result in results])


def _runs_foreign_code(model: Any) -> bool:
    """Whether anything but weights has been patched."""
    options = dict(model.model_options)
    inner = options.pop("transformer_options", {})
    return bool(
        options
        or any(inner.values())
        or any(keyed.keys() - {CARD} for keyed in model.wrappers.values())
        or model.injections
        or model.object_patches.keys() - {"model_sampling", "manual_cast_dtype"}
    )


def check_model(model: Any) -> None:
    network = model.get_model_object("diffusion_model")
    if not is_unet(network) or isinstance(model.get_model_object("model_sampling"), CONST):
        raise AnagramError(
            "The Anagram Sampler and Anagram Upscale need a UNet that predicts noise or v, as SD "
            f"and SDXL do. With this model ({type(model.model).__name__}), use the Anagram Guider "
            "and Sampler Custom Advanced, which can also refine an enlarged picture."
        )
