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
from ...anagram_core.method.routes import PixelRoute
from ...anagram_core.settings import COUNT, Settings
from ...anagram_core.views import check_views
from ...anagram_core.views.step import PIXELS_A_CELL
from ..sockets import EMPTY_PROMPT, NEGATIVE, Conditioning
from .capture import observing_tap, watch
from .codec import HostCodec, still
from .conditioning import check_widths, entries_of, option_of, route_of, view_of
from .filed import RUNS
from .joint import JointTap
from .layouts import OneLatent, RowForEachView
from .results import run_from
from .tap import Tap, on_one_device

_FUSION = "anagram_fusion"
_AFTER_CFG = "sampler_post_cfg_function"


class FusingGuider(comfy.samplers.CFGGuider):
    """The host caches a guider, so all that belongs to one run is in a `_Fusion`."""

    def __init__(
        self, model: Any, conditionings: Sequence[Conditioning], settings: Settings, vae: Any
    ) -> None:
        super().__init__(model)
        if len(conditionings) > 1:
            check_views([view_of(conditioning) for conditioning in conditionings])
        check_widths(conditionings, model)
        if settings.fusion == "attention":
            observing_tap(model)
        self.conditionings, self.settings, self.vae = conditionings, settings, vae
        self.set_cfg(settings.cfg)
        for view, prompt in enumerate(conditionings):
            null = _null_of(prompt, settings.cfg)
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
        fusion = self._fusion_for(latent, sampler)
        result = super().sample(noise, latent, fusion, sigmas, denoise_mask, *args, **kwargs)
        result = result.to(model_management.intermediate_device())
        # Anagram Upscale samples again with these settings.
        settings = replace(fusion.layout.route.settings, steps=min(max(len(sigmas) - 1, 1), 200))
        route = replace(fusion.layout.route, settings=settings)
        last = fusion.seen, fusion.maps
        RUNS[result] = run_from(self.model_patcher, route, result, *last, self.conditionings)
        return result

    def predict_noise(
        self, x: Tensor, timestep: Tensor, model_options: dict[str, Any], seed: int | None = None
    ) -> Tensor:
        fusion: _Fusion = model_options[_FUSION]
        layout, seen = fusion.layout, fusion.layout.split(still(x))
        # The model's patches belong to each view. What a CFG++ sampler adds reads the fused result.
        patches = self.model_options.get(_AFTER_CFG, [])
        listeners = model_options.get(_AFTER_CFG, [])[len(patches) :]
        guided: list[dict[str, Any]] = []

        def keep(parts: dict[str, Any]) -> Tensor:
            guided.append(parts)
            return parts["denoised"]

        options = model_options | {_AFTER_CFG: [*patches, keep]}
        for view, rows in enumerate(seen.reshape(*seen.shape[:2], *x.shape[1:])):
            prompt, null = entries_of(self, view)
            comfy.samplers.sampling_function(
                self.inner_model, rows, timestep[: len(rows)], null, prompt, self.cfg, options, seed
            )

        def stacked(part: str) -> Tensor:
            return torch.stack([still(parts[part]) for parts in guided])

        agreed = fusion.agree(stacked("denoised"), timestep[0])
        denoised = layout.join(agreed).view_as(x)
        for listen in listeners:
            fused = {
                part: layout.join(stacked(part) + (agreed - stacked("denoised"))).view_as(x)
                for part in ("cond_denoised", "uncond_denoised")
            }
            fused |= {"denoised": denoised, "input": x, "sigma": timestep}
            denoised = listen(guided[0] | fused)
        return denoised

    def _fusion_for(self, latent: Tensor, sampler: Any) -> "_Fusion":
        batch, _, height, width = still(latent).shape
        COUNT.check("The batch", batch)
        codec = HostCodec(self.vae, self.model_patcher) if self.vae else None
        cell, settings = codec.pixels_a_cell if codec else PIXELS_A_CELL, self.settings
        if cell != PIXELS_A_CELL and len(self.conditionings) > 1:
            # Such a cell holds several of the usual ones, which moving it would not rearrange.
            settings = replace(settings, route="pixels")
        route = route_of(self.conditionings, (width * cell, height * cell), codec, settings)
        tap = observing_tap(self.model_patcher) if settings.fusion == "attention" else None
        if not isinstance(route, PixelRoute):
            return _Fusion(sampler, OneLatent(route), tap)
        earlier = RUNS.get(latent)
        resumed = earlier.seen if earlier and earlier.views == route.views else None
        return _Fusion(sampler, RowForEachView(route, resumed), tap)

    def _check_mask(self) -> None:
        turned = [each for each in self.conditionings if view_of(each).steps]
        reads_mask = "mask" in self.model_patcher.model.concat_keys
        if reads_mask and any(option_of(each, "concat_mask") is None for each in turned):
            raise AnagramError(
                "An inpainting model would read the mask upright in every view. Use an ordinary "
                "model, or give each prompt its own Inpaint Model Conditioning."
            )


@dataclass
class _Fusion(comfy.samplers.Sampler):
    """Runs the user's sampler, once the host has loaded the model and prepared the prompts."""

    sampler: Any
    layout: OneLatent | RowForEachView
    tap: Tap | JointTap | None
    uuids: list[Any] = field(default_factory=list)  # of each view's prompt
    latest: dict[Any, Tensor] = field(default_factory=dict)

    def sample(
        self, guider: FusingGuider, sigmas: Tensor, extra_args: dict[str, Any], *rest: Any
    ) -> Tensor:
        route, options, self.sigmas = self.layout.route, extra_args["model_options"], sigmas
        if isinstance(route.codec, HostCodec):
            route.codec.in_use = [guider.model_patcher, *guider.loaded_models]
        if self.tap:
            options = on_one_device(options)
            add_wrapper_with_key(self.tap.WRAPS, _FUSION, self.tap, options, is_model_options=True)
            for view in range(len(route.views)):
                self.uuids.append(watch(self.tap, entries_of(guider, view)[0], guider)[0])
        extra_args = extra_args | {"model_options": options | {_FUSION: self}}
        result = self.layout.sample(self.sampler, guider, sigmas, extra_args, *rest)
        self.seen = self.layout.split(still(result))
        return route.latent(self.seen, self.maps).reshape(-1, *result.shape[1:])

    def agree(self, cleans: Tensor, sigma: Tensor) -> Tensor:
        if self.tap:  # a cache such as EasyCache skips passes, and then the last maps serve
            self.latest, self.tap.maps = self.latest | self.tap.maps, {}
        is_last = self.sigmas[-1] == 0 and sigma <= self.sigmas[-2]
        route = self.layout.route
        return (route.conclude if is_last else route.agree)(cleans, self.maps)

    @property
    def maps(self) -> Tensor | None:
        return torch.stack([self.latest[uuid] for uuid in self.uuids]) if self.latest else None


def _null_of(prompt: Conditioning, cfg: float) -> Conditioning:
    """What a view is guided away from. It has its prompt's hints, which are in its frame."""
    null = option_of(prompt, NEGATIVE) or option_of(prompt, EMPTY_PROMPT, [])
    if not null and cfg != 1:
        raise AnagramError(
            "A cfg over 1 needs something to guide away from. Use Anagram Text Encode, connect a "
            "negative, which may be empty, or set cfg to 1."
        )
    framed = ("control", "concat_latent_image", "concat_mask")
    own = {key: value for key in framed if (value := option_of(prompt, key)) is not None}
    return [
        [text, {key: options[key] for key in options if key not in framed} | own]
        for text, options in null
    ]
