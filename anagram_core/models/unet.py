"""A diffusers UNet as a Denoiser."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from diffusers import EulerDiscreteScheduler
from torch import Tensor

from ..s2co.attention import average_layers
from ..s2co.conditioning import Conditioning, cycled
from ..s2co.denoiser import Batch, Prediction
from ..s2co.noise import trailing_sigmas
from ..settings import Settings
from ..views import PIXELS_PER_CELL
from .cross_attention import FastCrossAttention, cross_attention_layers
from .devices import channels_last, free_bytes
from .graphs import Recorder
from .memory import blocks_of, bytes_per_cell, gradient_checkpointing

_RECORDED_CELLS = 8 * 64 * 64  # a larger pass keeps any GPU busy by itself


class UNetDenoiser:
    splits_batches = True

    def __init__(self, unet: Any, scheduler_config: Any) -> None:
        self.unet = unet.eval().requires_grad_(False)
        kept = EulerDiscreteScheduler.from_config(scheduler_config).alphas_cumprod
        self.training_sigmas = ((1 - kept) / kept).sqrt()
        self.predicts_v = scheduler_config.get("prediction_type") == "v_prediction"
        self.attention = FastCrossAttention(cross_attention_layers(unet))
        self.attention_layers = len(self.attention.layers)
        # diffusers walks every module to answer these.
        self.device, self.dtype = unet.device, unet.dtype
        self.latent_channels: int = unet.config.in_channels
        self.bytes_per_cell = bytes_per_cell(unet, self.dtype)
        self.recorder = Recorder()
        self._optimized: Batch | None = None
        self._blocks = blocks_of(unet)

    def denoise(self, x: Tensor, sigma: float, *conds: Conditioning) -> list[Prediction]:
        c_in = (sigma**2 + 1) ** -0.5
        rows = (c_in * x).to(self.dtype).flatten(0, 1).repeat(len(conds), 1, 1, 1)
        timestep = int((self.training_sigmas - sigma).abs().argmin())
        timesteps = rows.new_full((len(rows),), timestep, dtype=torch.float32)
        inputs = rows, timesteps, *_sdxl_conditions(conds, rows)
        if rows.is_cuda and rows[:, 0].numel() <= _RECORDED_CELLS:
            output, *maps = self._run_recorded(conds, inputs)
        else:
            output, *maps = self._run(conds, *inputs)
        output = output.float().reshape(len(conds), *x.shape)
        c_skip, c_out = (c_in**2, -sigma * c_in) if self.predicts_v else (1, -sigma)
        found = (rows_of_maps.unflatten(0, x.shape[:2]) for rows_of_maps in maps)
        return [
            Prediction(denoised, None if cond.keywords is None else next(found))
            for denoised, cond in zip(c_skip * x + c_out * output, conds, strict=True)
        ]

    def guide(self, x: Tensor, sigma: float, cond: Tensor, uncond: Tensor, cfg: float) -> Tensor:
        return uncond + cfg * (cond - uncond)

    def sigmas(self, settings: Settings) -> list[float]:
        return trailing_sigmas(self.training_sigmas, settings)

    def free_memory(self) -> int:
        return free_bytes(self.device, reclaimable=True)

    def prepare(self, batch: Batch) -> None:
        if not batch.optimizes:
            self.make_room(batch.memory)
        elif batch != self._optimized:  # a recorded gradient holds on to gigabytes
            self.recorder.forget()
            self._optimized = batch

    def make_room(self, needed: int) -> None:
        """Give up the recordings' memory, if so many bytes are not free without it."""
        if self.device.type == "cuda" and free_bytes(self.device) < needed:
            self.recorder.forget()

    def _run(
        self, conds: Sequence[Conditioning], rows: Tensor, timesteps: Tensor, *sdxl: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the UNet's output, then the maps of each conditioning that has keywords."""
        reading = partial(self.attention.reading, conds)
        checkpointed = self._optimized and self._optimized.gradient_checkpointing
        with (
            reading() as maps,
            gradient_checkpointing(self._blocks if checkpointed else [], reading),
        ):
            extras = dict(zip(("text_embeds", "time_ids"), sdxl, strict=False))
            # The attention layers take their text from `reading`, so the UNet is given none.
            output = self.unet(channels_last(rows), timesteps, None, added_cond_kwargs=extras)[0]
        size = rows.shape[-2], rows.shape[-1]
        return output, *(average_layers(layers, size) for layers in maps if layers)

    def _run_recorded(
        self, conds: Sequence[Conditioning], inputs: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        """A recording reads fixed memory, so the conditioning too must be among its inputs."""

        def run(*tensors: Tensor) -> tuple[Tensor, ...]:
            parts = iter(tensors[len(inputs) :])
            copies = [replace(cond, pooled=None).map(lambda _: next(parts)) for cond in conds]
            return self._run(copies, *tensors[: len(inputs)])

        parts = [p for cond in conds for p in (cond.embedding, cond.keywords) if p is not None]
        return self.recorder.call(run, *inputs, *parts)


def _sdxl_conditions(conds: Sequence[Conditioning], rows: Tensor) -> tuple[Tensor, ...]:
    """Each row's pooled text and picture size, if the model reads them."""
    batch = len(rows) // len(conds) // len(conds[0].embedding)
    pooled = [cycled(cond.pooled, batch) for cond in conds if cond.pooled is not None]
    if not pooled:
        return ()
    height, width = (PIXELS_PER_CELL * side for side in rows.shape[-2:])
    sizes = torch.tensor([height, width, 0, 0, height, width]).repeat(len(rows), 1)
    return torch.cat(pooled).flatten(0, 1).to(rows.dtype), sizes.to(rows, non_blocking=rows.is_cuda)
