"""Trains the text encoder and the many-step UNet together."""

from functools import partial
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from training.autoencoder import OTHER_SIZES
from training.captions import Captioner, empty_tokens
from training.diffusion import TIMESTEPS, LatentPool, Schedule
from training.networks import (
    build_text_encoder,
    build_unet,
    build_vae,
    encode_pictures,
    encode_tokens,
    save_weights,
)
from training.optimizer import FlatOptimizer
from training.pictures import Drawings
from training.runtime import Replayed, Run, compiled, rate_at

EMPTY_SHARE = 0.05
ZERO_SHARE = 0.07
FOCUS_WEIGHT = 0.05


class RecordingAttention:
    """A cross-attention processor that keeps each layer's weights, averaged over heads."""

    def __init__(self, unet: Any) -> None:
        self.maps: list[Tensor] = []
        for name, module in unet.named_modules():
            if name.endswith("attn2"):
                module.set_processor(self)

    def __call__(
        self, attn: Any, hidden_states: Tensor, encoder_hidden_states: Tensor, attention_mask: None
    ) -> Tensor:
        context = encoder_hidden_states
        query, key, value = (
            each.unflatten(-1, (attn.heads, -1)).transpose(1, 2)
            for each in (attn.to_q(hidden_states), attn.to_k(context), attn.to_v(context))
        )
        weights = (query @ key.mT * attn.scale).softmax(-1)
        self.maps.append(weights.mean(1))
        return attn.to_out[0]((weights.to(value.dtype) @ value).transpose(1, 2).flatten(2))


def focus_loss(maps: list[Tensor], is_name: Tensor, areas: Tensor) -> Tensor:
    """Per row: how far the attention on the subject's name is from half, on its area only.

    Attention-guided fusion reads that attention as the place where the subject is.
    """
    errors = []
    for weights in maps:
        pooling = round((areas[0].numel() / weights.shape[1]) ** 0.5)
        target = functional.avg_pool2d(areas, pooling).flatten(1) / 2
        errors.append(((weights * is_name[:, None]).sum(-1) - target).square().mean(1))
    return torch.stack(errors).mean(0)


def draw_conditions(
    captioner: Captioner, traits: Tensor, empty_share: float, zero_share: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Tokens, their subject mask, and a gain that is zero where the context is to be zeros."""
    tokens, is_name = captioner.write(traits)
    lot = torch.rand(len(tokens), 1, device=tokens.device)
    tokens = torch.where(lot < empty_share, empty_tokens(tokens), tokens)
    gain = (lot < 1 - zero_share).float()[..., None]
    return tokens, is_name & (lot >= empty_share) & (lot < 1 - zero_share), gain


def train_teacher(run: Run) -> None:
    drawings = Drawings(run.work / "drawings.npz", run.device)
    captioner, schedule = Captioner(run.device), Schedule(run.device)
    unet, text_encoder = build_unet().to(run.device), build_text_encoder().to(run.device)
    nn.init.zeros_(unet.conv_out.weight)
    attention = RecordingAttention(unet)
    optimizer = FlatOptimizer(nn.ModuleList([unet, text_encoder]).named_parameters(), decay=0.03)

    def measure_losses(
        clean: Tensor, noise: Tensor, times: Tensor, areas: Tensor, *condition: Tensor
    ) -> Tensor:
        tokens, is_name, gain = condition
        noisy = schedule.add_noise(clean, noise, times)
        noisy = noisy.contiguous(memory_format=torch.channels_last)
        context = encode_tokens(text_encoder, tokens) * gain
        attention.maps = []
        velocity = unet(noisy, times, context, return_dict=False)[0].float()
        error = (velocity - schedule.velocity(clean, noise, times)).square().mean()
        focus = (focus_loss(attention.maps, is_name, areas) * is_name.any(1)).mean()
        attention.maps = []
        return torch.stack([error, focus])

    fast_losses = compiled(measure_losses, run)

    @Replayed
    def learn(*batch: Tensor) -> Tensor:
        with run.autocast():
            losses = fast_losses(*batch)
        optimizer.step(losses[0] + FOCUS_WEIGHT * losses[1])
        return losses.detach()

    def batches(pool: LatentPool, count: int, many: int) -> list[tuple[Tensor, ...]]:
        clean, areas, traits = pool.draw(count * many)
        # Shapes are decided at high noise, so it gets more of the steps.
        times = (torch.rand(len(clean), device=run.device) ** 0.8 * TIMESTEPS).long()
        times = times.clamp(max=TIMESTEPS - 1)
        condition = draw_conditions(captioner, traits, EMPTY_SHARE, ZERO_SHARE)
        columns = (clean, torch.randn_like(clean), times, areas, *condition)
        return list(zip(*(column.split(count) for column in columns), strict=True))

    # Compiling needs no trained autoencoder, so it overlaps that stage. The rate is still zero.
    vae = build_vae().to(run.device).requires_grad_(False)
    encoder = compiled(partial(encode_pictures, vae), run)
    learn(*batches(LatentPool.encode(run, drawings, encoder, 1), run.sized(256), 1)[0])
    for size in OTHER_SIZES:
        learn(*batches(LatentPool.encode(run, drawings, encoder, 1, size), run.sized(64), 1)[0])
    run.say("teacher is ready for the autoencoder")
    vae.load_state_dict(load_file(run.wait_for("vae.safetensors")))
    squares = LatentPool.encode(run, drawings, encoder, 300_000)
    others = [LatentPool.encode(run, drawings, encoder, 5_000, size) for size in OTHER_SIZES]

    def save() -> None:
        optimizer.load(optimizer.average)
        save_weights(text_encoder, run.work / "text_encoder.safetensors")
        save_weights(unet, run.work / "teacher.safetensors")
        optimizer.load(optimizer.weights)

    queue: list[tuple[Tensor, ...]] = []
    for step, progress in run.steps():
        if not queue:
            queue = batches(others[int(torch.randint(3, ()))], run.sized(64), 1)
            queue += batches(squares, run.sized(256), 15)
        optimizer.rate.fill_(rate_at(step, progress, 3e-3))
        losses = learn(*queue.pop())
        if step % 1000 == 0:
            run.say(f"teacher step {step}: error {losses[0]:.4f}, focus {losses[1]:.4f}")
            save()
    save()
    run.say(f"teacher done after {step + 1} steps")
