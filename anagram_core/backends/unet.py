"""A diffusers UNet as a Denoiser."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..method.attention import average_layers
from ..method.cross_attention import FastCrossAttention, Shares, cross_attention_layers
from ..method.denoiser import Prediction
from ..method.memory import bytes_a_cell, free_bytes
from ..method.recomputing import blocks_of, recomputing
from ..method.shared_start import sharing_start
from ..method.text import Text, cycled
from ..runtime.cpu_layers import channels_last, cpu_layers
from ..runtime.graphs import Recorder
from ..runtime.heap import HeapKeeper
from ..runtime.patching import swapped
from ..views.step import PIXELS_A_CELL

_RECORDED_CELLS = 8 * 64 * 64  # a larger pass keeps any GPU busy by itself


class UNetDenoiser:
    def __init__(self, unet: Any, training_sigmas: Tensor, predicts_v: bool = False) -> None:
        self.unet = unet.eval().requires_grad_(False)
        self.training_sigmas = training_sigmas
        self.predicts_v = predicts_v
        self.attention = FastCrossAttention(cross_attention_layers(unet))
        self.attention_layers = len(self.attention.layers)
        # diffusers walks every module to answer these.
        self.device, self.dtype = unet.device, unet.dtype
        self._cpu_layers = cpu_layers(unet)
        self.recorder = Recorder()
        self.lean, self._heap = False, HeapKeeper()
        self._planned: torch.Size | None = None
        self._blocks, self._bytes_a_cell = blocks_of(unet), bytes_a_cell(unet, self.dtype)

    def predict(self, latents: Tensor, sigma: float, *texts: Text) -> list[Prediction]:
        if torch.is_grad_enabled() and latents.shape != self._planned:
            self._plan(latents)
        spread = (sigma**2 + 1) ** 0.5
        rows = (latents / spread).to(self.dtype).flatten(0, 1).repeat(len(texts), 1, 1, 1)
        timestep = int((self.training_sigmas - sigma).abs().argmin())
        timesteps = rows.new_full((len(rows),), timestep, dtype=torch.float32)
        inputs = rows, timesteps, *_sdxl_conditions(texts, rows)
        if rows.is_cuda and rows[:, 0].numel() <= _RECORDED_CELLS:
            output, *maps = self._run_recorded(texts, inputs)
        else:
            output, *maps = self._run(texts, *inputs)
        noise = output.float().view(len(texts), *latents.shape)
        if self.predicts_v:
            noise = noise / spread + latents * sigma / spread**2
        found = (rows_of_maps.unflatten(0, latents.shape[:2]) for rows_of_maps in maps)
        return [
            Prediction(own, None if text.keywords is None else next(found))
            for own, text in zip(noise, texts, strict=True)
        ]

    def guide(
        self, latents: Tensor, sigma: float, prompted: Tensor, null: Tensor | None, cfg: float
    ) -> Tensor:
        return prompted if null is None else null + cfg * (prompted - null)

    def spare_memory(self) -> bool:
        self.recorder.forget()
        was_lean, self.lean = self.lean, True
        return not was_lean

    def make_room(self, needed: int) -> None:
        """Give up the recordings' memory, if so many bytes are not free without it."""
        if self.device.type == "cuda" and free_bytes(self.device) < needed:
            self.recorder.forget()

    def _plan(self, latents: Tensor) -> None:
        """Decide whether the activations of a prompt and a null for each of `latents` fit."""
        self.recorder.forget()
        self._planned, self._heap = latents.shape, HeapKeeper()
        self.lean = 2 * self._bytes_a_cell * latents[:, :, 0].numel() > free_bytes(self.device)

    def _run(
        self, texts: Sequence[Text], rows: Tensor, timesteps: Tensor, *sdxl: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the UNet's output, then the maps of each text that has keywords."""
        rows = channels_last(rows)
        adapted = partial(self._adapted, texts)
        with (
            adapted() as shares,
            recomputing(self._blocks * self.lean, self._heap, adapted),
            sharing_start(self._blocks, rows, len(texts)),
        ):
            extras = dict(zip(("text_embeds", "time_ids"), sdxl, strict=False))
            # The attention layers take their text from `reading`, so the UNet is given none.
            output = self.unet(rows, timesteps, None, added_cond_kwargs=extras).sample
        size = rows.shape[-2], rows.shape[-1]
        return output, *(average_layers(layers, size) for layers in shares if layers)

    @contextmanager
    def _adapted(self, texts: Sequence[Text]) -> Iterator[Shares]:
        with swapped(self._cpu_layers), self.attention.reading(texts) as shares:
            yield shares

    def _run_recorded(self, texts: Sequence[Text], inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """A recording reads fixed memory, so the texts too must be among its inputs."""

        def run(*tensors: Tensor) -> tuple[Tensor, ...]:
            parts = iter(tensors[len(inputs) :])
            copies = [replace(text, pooled=None).map(lambda _: next(parts)) for text in texts]
            return self._run(copies, *tensors[: len(inputs)])

        parts = [p for text in texts for p in (text.embedding, text.keywords) if p is not None]
        return self.recorder.call(run, *inputs, *parts)


def _sdxl_conditions(texts: Sequence[Text], rows: Tensor) -> tuple[Tensor, ...]:
    """Each row's pooled text and picture size, if the model reads them."""
    batch = len(rows) // len(texts) // len(texts[0].embedding)
    pooled = [cycled(text.pooled, batch) for text in texts if text.pooled is not None]
    if not pooled:
        return ()
    height, width = (PIXELS_A_CELL * side for side in rows.shape[-2:])
    sizes = torch.tensor([height, width, 0, 0, height, width]).repeat(len(rows), 1)
    return torch.cat(pooled).flatten(0, 1).to(rows.dtype), sizes.to(rows, non_blocking=rows.is_cuda)


def sigmas_of(scheduler_config: Any) -> Tensor:
    """The noise level of each training timestep."""
    from diffusers import EulerDiscreteScheduler

    kept = EulerDiscreteScheduler.from_config(scheduler_config).alphas_cumprod
    return ((1 - kept) / kept).sqrt()
