"""A guider that fuses the views' predictions under any stock sampler, on any model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import comfy.samplers
import torch
from comfy import model_management
from comfy.patcher_extension import add_wrapper_with_key
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.s2co.conditioning import OwnPictures
from ...anagram_core.s2co.fusion import PixelFusion
from ...anagram_core.s2co.pipeline import encode_own, fusion_for
from ...anagram_core.s2co.result import Result
from ...anagram_core.settings import COUNT, Settings
from ...anagram_core.views import PIXELS_PER_CELL, check_views
from ..sockets import NEGATIVE, PICTURE, WEIGHT, HostConditioning, card_of
from .capture import observing_hook, pixels_per_cell
from .conditioning import check_widths, conds_of, empty_prompt_of, entries_of, main_entry, view_of
from .hooks import AttentionHook, JointAttentionHook, on_one_device
from .layouts import OneLatent, RowForEachView
from .lineage import denoised_output
from .parts import option_of
from .regions import Entries, check_coverage, keyword_map
from .runs import Run, found_runs
from .vae import HostVAE, still

_FUSION = "anagram_fusion"
_AFTER_CFG = "sampler_post_cfg_function"


class FusingGuider(comfy.samplers.CFGGuider):
    """The host caches a guider, so all that belongs to one run is in a `_FusingSampler`."""

    def __init__(
        self, model: Any, conditionings: Sequence[HostConditioning], settings: Settings, vae: Any
    ) -> None:
        super().__init__(model)
        if len(conditionings) > 1:
            check_views([view_of(conditioning) for conditioning in conditionings])
        check_widths(conditionings, model)
        if settings.fusion == "attention":
            observing_hook(model)
        self.conditionings, self.settings, self.vae = conditionings, settings, vae
        self.set_cfg(settings.cfg)
        for view, prompt in enumerate(conditionings):
            null = _uncond_of(prompt, settings.cfg)
            self.inner_set_conds({f"prompt_{view}": prompt, f"null_{view}": null})

    def sample(
        self,
        noise: Tensor,
        latent: Tensor,
        sampler: Any,
        sigmas: Tensor,
        denoise_mask: Tensor | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Tensor:
        if len(sigmas) == 0:
            return latent
        if denoise_mask is not None:
            self._check_mask()
        model, fusing = self.model_patcher, self._fusing(latent, sampler)
        samples = super().sample(noise, latent, fusing, sigmas, denoise_mask, *args, **kwargs)
        samples = samples.to(model_management.intermediate_device())
        # Anagram Upscale samples again with these settings.
        settings = replace(self.settings, steps=min(max(len(sigmas) - 1, 1), 200))
        maps = None if (last := fusing.maps) is None else last[None]
        diverged = torch.zeros(len(latent), dtype=torch.bool)
        result = Result(fusing.layout.fusion, settings, fusing.latents[None], maps, diverged)
        Run.of(model, result, samples, self.conditionings)
        if (denoised := fusing.denoised) is not None:
            result = replace(result, latents=fusing.layout.split(still(denoised))[None])
            output = denoised_output(model, samples, fusing.layout.shown(denoised))
            Run.of(model, result, output, self.conditionings)
        return samples

    def predict_noise(
        self, x: Tensor, timestep: Tensor, model_options: dict[str, Any], seed: int | None = None
    ) -> Tensor:
        fusing: _FusingSampler = model_options[_FUSION]
        layout, latents = fusing.layout, fusing.layout.split(still(x))
        # The model's patches belong to each view. What a CFG++ sampler adds reads the fused result.
        patches = self.model_options.get(_AFTER_CFG, [])
        listeners = model_options.get(_AFTER_CFG, [])[len(patches) :]
        guided: list[dict[str, Any]] = []

        def keep(parts: dict[str, Any]) -> Tensor:
            guided.append(parts)
            return parts["denoised"]

        options = model_options | {_AFTER_CFG: [*patches, keep]}
        for view, rows in enumerate(latents.reshape(*latents.shape[:2], *x.shape[1:])):
            prompt, null = entries_of(self, view)
            comfy.samplers.sampling_function(
                self.inner_model, rows, timestep[: len(rows)], null, prompt, self.cfg, options, seed
            )

        def stacked(part: str) -> Tensor:
            return torch.stack([still(parts[part]) for parts in guided])

        fused = fusing.fuse(stacked("denoised"), rows, timestep[0])
        denoised = layout.join(fused).view_as(x)
        for listen in listeners:
            parts = {
                part: layout.join(stacked(part) + (fused - stacked("denoised"))).view_as(x)
                for part in ("cond_denoised", "uncond_denoised")
            }
            parts |= {"denoised": denoised, "input": x, "sigma": timestep}
            denoised = listen(guided[0] | parts)
        return denoised

    def _fusing(self, latent: Tensor, sampler: Any) -> "_FusingSampler":
        batch, _, height, width = still(latent).shape
        COUNT.check("The batch", batch)
        vae = HostVAE(self.vae, self.model_patcher) if self.vae else None
        cell = vae.pixels_per_cell if vae else pixels_per_cell(self.model_patcher)
        settings = self.settings
        if cell != PIXELS_PER_CELL and len(self.conditionings) > 1:
            # Such a cell holds several of the usual ones, which moving it would not rearrange.
            if not vae:
                raise AnagramError(
                    "This model's views can be blended only as pixels, which needs a VAE. "
                    "Connect the model's VAE to `vae`."
                )
            settings = replace(settings, route="pixels")
        size, views = (width * cell, height * cell), list(map(view_of, self.conditionings))
        if not latent.any():
            card_of(self.model_patcher).check_size(size)
        weights = [option_of(each, WEIGHT, 1.0) for each in self.conditionings]
        fusion = fusion_for(views, weights, size, settings, vae)
        own = encode_own([option_of(each, PICTURE) for each in self.conditionings], size, vae)
        hook = observing_hook(self.model_patcher) if settings.fusion == "attention" else None
        if not isinstance(fusion, PixelFusion):
            return _FusingSampler(sampler, OneLatent(fusion), vae, own, hook)
        earlier = found_runs({"samples": latent})
        resumes = earlier and all(run.views == fusion.views and not run.edited for run in earlier)
        resumed = torch.cat([run.result.latents[-1] for run in earlier], 1) if resumes else None
        return _FusingSampler(sampler, RowForEachView(fusion, vae, resumed), vae, own, hook)

    def _check_mask(self) -> None:
        turned = [each for each in self.conditionings if view_of(each).steps]
        reads_mask = "mask" in self.model_patcher.model.concat_keys
        if reads_mask and any("concat_mask" not in main_entry(each)[1] for each in turned):
            raise AnagramError(
                "An inpainting model would read the mask upright in every view. Use an ordinary "
                "model, or give each prompt its own Inpaint Model Conditioning."
            )


@dataclass
class _FusingSampler(comfy.samplers.Sampler):
    """Runs the user's sampler, once the host has loaded the model and prepared the prompts."""

    sampler: Any
    layout: OneLatent | RowForEachView
    vae: HostVAE | None
    own: OwnPictures
    hook: AttentionHook | JointAttentionHook | None
    prompts: list[Entries] = field(default_factory=list)  # each view's
    latest: dict[int, Tensor] = field(default_factory=dict)  # each view's keyword map
    denoised: Tensor | None = None  # the last that the sampler reported

    def sample(
        self,
        guider: FusingGuider,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Any,
        noise: Tensor,
        *rest: Any,
    ) -> Tensor:
        def report(step: int, denoised: Tensor, x: Tensor, steps: int) -> None:
            self.denoised = denoised
            if callback:
                callback(step, self.layout.shown(denoised), self.layout.shown(x), steps)

        fusion, options, self.sigmas = self.layout.fusion, extra_args["model_options"], sigmas
        if self.vae:
            self.vae.in_use = [guider.model_patcher, *guider.loaded_models]
        for view in range(len(fusion.views)):
            prompt, null = entries_of(guider, view)
            check_coverage(prompt, null if guider.cfg != 1 else [], noise, sigmas)
            self.prompts.append(prompt)
        if self.hook:
            options = on_one_device(options)
            add_wrapper_with_key(
                self.hook.WRAPS, _FUSION, self.hook, options, is_model_options=True
            )
            for prompt in self.prompts:
                self.hook.conds |= conds_of(prompt, noise.device)
        extra_args = extra_args | {"model_options": options | {_FUSION: self}}
        result = self.layout.sample(self.sampler, guider, sigmas, extra_args, report, noise, *rest)
        self.latents = self.layout.split(still(result))
        return fusion.to_latent(self.latents, self.maps, self.vae).reshape(-1, *result.shape[1:])

    def fuse(self, denoised: Tensor, rows: Tensor, sigma: Tensor) -> Tensor:
        """`rows` are one view's, in the shape that the model takes."""
        if self.hook:  # a cache such as EasyCache skips passes, and then the last maps serve
            for view, prompt in enumerate(self.prompts):
                if (found := keyword_map(self.hook.maps, prompt, rows, sigma[None])) is not None:
                    self.latest[view] = found
            self.hook.maps = {}
        is_last = bool(self.sigmas[-1] == 0 and sigma <= self.sigmas[-2])
        return self.layout.fusion.fuse(self.own.blend_into(denoised), self.maps, self.vae, is_last)

    @property
    def maps(self) -> Tensor | None:
        return torch.stack(list(self.latest.values())) if self.latest else None


def _uncond_of(prompt: HostConditioning, cfg: float) -> HostConditioning:
    """What a view is guided away from. It has its prompt's hints, which are in its frame."""
    null = option_of(prompt, NEGATIVE) or empty_prompt_of(prompt)
    if not null and cfg != 1:
        raise AnagramError(
            "A cfg over 1 needs a negative prompt. Use Anagram Text Encode, connect a "
            "negative, which may be empty, or set cfg to 1."
        )
    framed = ("control", "concat_latent_image", "concat_mask")
    own = {key: value for key in framed if (value := main_entry(prompt)[1].get(key)) is not None}
    return [
        [text, {key: options[key] for key in options if key not in framed} | own]
        for text, options in null
    ]
