"""A MODEL as a Denoiser, through the host's own batching, so that its patches all apply."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import comfy.conds
import comfy.samplers
import torch
from comfy import model_management
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.models.cross_attention import (
    CrossAttentionObserver,
    FastCrossAttention,
    cross_attention_layers,
)
from ...anagram_core.models.memory import blocks_of
from ...anagram_core.s2co.conditioning import Conditioning, cycled
from ...anagram_core.s2co.denoiser import Batch, Prediction
from ...anagram_core.settings import Settings
from .aliases import AliasingInferenceTensors
from .autograd import attention_with_backward
from .conditioning import conds_of, entries_of
from .hooks import AttentionHook, on_one_device
from .memory import bytes_per_cell_of
from .regions import Entries, keyword_map, main_of


class HostDenoiser:
    """A plain model's views run in one batch, on the fast attention. Others run one by one."""

    def __init__(self, guider: Any, sigmas: Tensor, model_options: dict[str, Any]) -> None:
        """`guider` is an S2COGuider that the host is running."""
        self.patcher, self.model, self.plain = (
            guider.model_patcher,
            guider.inner_model,
            guider.plain,
        )
        self.entries = [entries_of(guider, view) for view in range(len(guider.job.views))]
        self.options, self._sigmas = on_one_device(model_options), sigmas.tolist()
        self.keywords = [conds_of(prompt, sigmas.device) for prompt, _ in self.entries]
        layers = cross_attention_layers(self.model.diffusion_model)
        self.device, self.attention_layers = sigmas.device, len(layers)
        self.latent_channels: int = self.model.latent_format.latent_channels
        self.bytes_per_cell = bytes_per_cell_of(self.patcher)
        self.splits_batches: bool = guider.splits_batches
        if self.plain:
            self.hook = AttentionHook(FastCrossAttention(layers))
        else:
            self.hook = AttentionHook(CrossAttentionObserver(layers), AliasingInferenceTensors)
        options = model_options["transformer_options"]
        add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, "anagram", self.hook, options)
        override = attention_with_backward(options.get("optimized_attention_override"))
        options["optimized_attention_override"] = override

    def denoise(self, x: Tensor, sigma: float, *conds: Conditioning) -> list[Prediction]:
        if self.plain:
            return self._denoise(slice(None), x, sigma, conds)
        views = (slice(view, view + 1) for view in range(len(x)))
        by_view = [
            self._denoise(view, x[view], sigma, [cond.map(itemgetter(view)) for cond in conds])
            for view in views
        ]
        return [_joined(parts) for parts in zip(*by_view, strict=True)]

    def guide(self, x: Tensor, sigma: float, cond: Tensor, uncond: Tensor, cfg: float) -> Tensor:
        """Let the host guide, so that patches such as RescaleCFG and PAG take part."""
        guided = []
        for rows, (prompt, null), *denoised in zip(x, self.entries, cond, uncond, strict=True):
            # The host has no way to pass finished predictions but to let us compute its batch.
            options = self.options | {"sampler_calc_cond_batch_function": lambda _, d=denoised: d}
            sigmas = rows.new_full((len(rows),), sigma)
            guided.append(
                comfy.samplers.sampling_function(
                    self.model, rows, sigmas, null, prompt, cfg, options
                )
            )
        return torch.stack(guided)

    def sigmas(self, settings: Settings) -> list[float]:
        return self._sigmas  # as the host's wrappers have left them

    def free_memory(self) -> int:
        # Newer hosts fill the card with weights, and only the model knows how many can give way.
        return getattr(self.patcher, "get_free_memory", model_management.get_free_memory)(
            self.device
        )

    def prepare(self, batch: Batch) -> None:
        blocks = blocks_of(self.model.diffusion_model)
        self.hook.checkpointed = blocks if batch.gradient_checkpointing else []

    def _denoise(
        self, views: slice, x: Tensor, sigma: float, conds: Sequence[Conditioning]
    ) -> list[Prediction]:
        rows, tokens = x.flatten(0, 1), max(cond.tokens for cond in conds)
        # The host and other packs take slot 0 for the cond and slot 1 for the uncond.
        slots = [int(cond.keywords is None) for cond in conds]
        conditions: list[Entries | None] = [None, None]
        uuids = []
        for slot, cond in zip(slots, conds, strict=True):
            entries = [both[slot] for both in self.entries[views]]
            conditions[slot], uuid = _as_entries(entries, cond, x.shape[1], tokens)
            uuids.append(uuid)
        self.hook.conds = self.keywords[views][0] | dict(zip(uuids, conds, strict=True))
        sigmas = rows.new_full((len(rows),), sigma)
        try:
            denoised = comfy.samplers.calc_cond_batch(
                self.model, conditions, rows, sigmas, self.options
            )
            maps = [
                keyword_map(self.hook.maps, self.entries[views][0][s], rows, sigmas) for s in slots
            ]
        finally:
            self.hook.conds, self.hook.maps = {}, {}
        if maps[0] is None and conds[0].keywords is not None:
            raise AnagramError(
                "A model patch such as EasyCache skipped a pass, but the Anagram Sampler reads the "
                "attention of each. Remove the patch, or use the Anagram Guider."
            )
        return [
            Prediction(
                denoised[slot].view_as(x),
                None if found is None else found.unflatten(0, x.shape[:2]),
            )
            for slot, found in zip(slots, maps, strict=True)
        ]


def _as_entries(
    views: list[Entries], cond: Conditioning, batch: int, tokens: int
) -> tuple[Entries, Any]:
    """One conditioning for all the views' rows, with `cond` in its main entry, and that's uuid."""
    mains = [entries[main_of(entries)] for entries in views]
    # The host batches only embeddings of like length.
    embedding = cond.embedding.expand(-1, -1, tokens if cond.tokens == 1 else -1, -1)
    conditions = mains[0]["model_conds"] | {
        "c_crossattn": comfy.conds.CONDCrossAttn(cycled(embedding, batch).flatten(0, 1))
    }
    if "y" in conditions:  # SDXL's pooled text and sizes
        each = [main["model_conds"]["y"].process_cond(batch_size=batch).cond for main in mains]
        conditions["y"] = comfy.conds.CONDRegular(torch.cat(each))
    others = [entry for entry in views[0] if entry is not mains[0]]
    return [mains[0] | {"model_conds": conditions}, *others], mains[0]["uuid"]


def _joined(parts: tuple[Prediction, ...]) -> Prediction:
    maps = [part.maps for part in parts if part.maps is not None]
    denoised = torch.cat([part.denoised for part in parts])
    return Prediction(denoised, torch.cat(maps) if maps else None)
