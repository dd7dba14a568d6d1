"""A MODEL as a Denoiser, through the host's own batching, so that its patches all apply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import comfy.conds
import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.method.cross_attention import (
    CrossAttentionObserver,
    FastCrossAttention,
    cross_attention_layers,
)
from ...anagram_core.method.denoiser import Prediction
from ...anagram_core.method.recomputing import blocks_of
from ...anagram_core.method.text import Text, cycled
from .aliases import AliasingInferenceTensors
from .conditioning import Entries, is_unlimited
from .gradients import attention_with_backward
from .tap import Tap, on_one_device


class HostDenoiser:
    """`plain` views run in one batch on the fast attention. Others run one by one, unchanged."""

    def __init__(
        self,
        model: Any,
        prompts: Sequence[Entries],
        nulls: Sequence[Entries],
        model_options: dict[str, Any],
        plain: bool,
        lean: bool = False,
    ) -> None:
        self.model, self.prompts, self.nulls, self.plain = model, prompts, nulls, plain
        self.options = on_one_device(model_options)
        layers = cross_attention_layers(model.diffusion_model)
        self.attention_layers = len(layers)
        self.blocks = blocks_of(model.diffusion_model)
        recomputed = self.blocks if lean else []
        if plain:
            self.tap = Tap(FastCrossAttention(layers), recomputed, shared=self.blocks)
        else:
            self.tap = Tap(CrossAttentionObserver(layers), recomputed, AliasingInferenceTensors)
        options = model_options["transformer_options"]
        add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, "anagram", self.tap, options)
        override = attention_with_backward(options.get("optimized_attention_override"))
        options["optimized_attention_override"] = override

    def predict(self, latents: Tensor, sigma: float, *texts: Text) -> list[Prediction]:
        views = range(len(latents))
        if self.plain:
            return self._predict(views, latents, sigma, texts)
        by_view = [
            self._predict(views[v : v + 1], latents[v : v + 1], sigma, _view_of(texts, v))
            for v in views
        ]
        return [_joined(parts) for parts in zip(*by_view, strict=True)]

    def guide(
        self, latents: Tensor, sigma: float, prompted: Tensor, null: Tensor | None, cfg: float
    ) -> Tensor:
        """Let the host guide, so that patches such as RescaleCFG and PAG take part."""
        guided = []
        for view, x in enumerate(latents):
            clean = [x - sigma * (prompted if n is None else n)[view] for n in (prompted, null)]
            # The host has no way to pass finished predictions but to let us compute its batch.
            options = self.options | {"sampler_calc_cond_batch_function": lambda _, c=clean: c}
            conditions = self.nulls[view], self.prompts[view]
            denoised = comfy.samplers.sampling_function(
                self.model, x, x.new_full((len(x),), sigma), *conditions, cfg, options
            )
            guided.append((x - denoised) / sigma)
        return torch.stack(guided)

    def spare_memory(self) -> bool:
        was_lean, self.tap.recomputed = self.tap.recomputed, self.blocks
        return not was_lean

    def _predict(
        self, views: range, latents: Tensor, sigma: float, texts: tuple[Text, ...]
    ) -> list[Prediction]:
        rows, batch = latents.flatten(0, 1), latents.shape[1]
        tokens = max(text.tokens for text in texts)
        # The host and other packs take slot 0 for the prompt and slot 1 for the null.
        slots = [int(text.keywords is None) for text in texts]
        conditions: list[Entries | None] = [None, None]
        uuids = []
        for slot, text in zip(slots, texts, strict=True):
            entries = [(self.prompts, self.nulls)[slot][view] for view in views]
            conditions[slot], uuid = _with_text(entries, text, batch, tokens)
            uuids.append(uuid)
        self.tap.texts = dict(zip(uuids, texts, strict=True))
        try:
            timestep = rows.new_full((len(rows),), sigma)
            clean = comfy.samplers.calc_cond_batch(
                self.model, conditions, rows, timestep, self.options
            )
            maps = [self.tap.maps.get(uuid) for uuid in uuids]
        finally:
            self.tap.texts, self.tap.maps = {}, {}
        if maps[0] is None and texts[0].keywords is not None:
            raise AnagramError(
                "A model patch such as EasyCache skipped a pass, but the Anagram Sampler reads the "
                "attention of each. Remove the patch, or use the Anagram Guider."
            )
        return [
            Prediction(
                ((rows - clean[slot]) / sigma).view_as(latents),
                None if found is None else found.unflatten(0, (len(views), batch)),
            )
            for slot, found in zip(slots, maps, strict=True)
        ]


def _with_text(views: list[Entries], text: Text, batch: int, tokens: int) -> tuple[Entries, Any]:
    """One conditioning for all the views' rows, with `text` in its main entry, and that's uuid."""
    mains = [next(entry for entry in entries if is_unlimited(entry)) for entries in views]
    if text.tokens == 1:  # the host batches only texts of like length
        text = replace(text, embedding=text.embedding.expand(-1, -1, tokens, -1))
    conditions = mains[0]["model_conds"] | {
        "c_crossattn": comfy.conds.CONDCrossAttn(cycled(text.embedding, batch).flatten(0, 1))
    }
    if "y" in conditions:  # SDXL's pooled text and sizes
        each = [main["model_conds"]["y"].process_cond(batch_size=batch).cond for main in mains]
        conditions["y"] = comfy.conds.CONDRegular(torch.cat(each))
    others = [entry for entry in views[0] if entry is not mains[0]]
    return [mains[0] | {"model_conds": conditions}, *others], mains[0]["uuid"]


def _view_of(texts: tuple[Text, ...], view: int) -> tuple[Text, ...]:
    return tuple(text.map(lambda tensor: tensor[view : view + 1]) for text in texts)


def _joined(parts: tuple[Prediction, ...]) -> Prediction:
    maps = [part.maps for part in parts if part.maps is not None]
    return Prediction(torch.cat([part.noise for part in parts]), torch.cat(maps) if maps else None)
