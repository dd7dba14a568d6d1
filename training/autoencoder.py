"""Trains the autoencoder to be sharp, to commute with flips and turns, and to forgive noise."""

import json
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from training.networks import (
    LATENT_CHANNELS,
    build_vae,
    decode_latents,
    encode_pictures,
    save_weights,
)
from training.optimizer import FlatOptimizer
from training.pictures import SQUARE, Drawings, turn_in_groups
from training.runtime import Replayed, Run, compiled, rate_at

OTHER_SIZES = [(128, 192), (192, 128), (192, 192)]


def reconstruction_loss(decoded: Tensor, target: Tensor) -> Tensor:
    error = decoded - target
    edges = error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()
    return error.abs().mean() + 2 * error.square().mean() + edges


def mixed_pictures(drawings: Drawings, count: int, size: tuple[int, int]) -> Tensor:
    """Pictures every way up, some laid over each other as in an anagram."""
    pixels = drawings.sample(count, size).pixels
    pixels = turn_in_groups(pixels)[torch.randperm(count, device=pixels.device)]
    share = torch.rand(count, 1, 1, 1, device=pixels.device)
    return torch.where(share < 0.1, pixels.minimum(pixels.roll(1, 0)), pixels)


@torch.no_grad()
def standardize_latents(vae: Any, latents: Tensor) -> None:
    """Folds each channel's mean and spread into the 1x1 convolutions around the latent."""
    mean, spread = latents.mean((0, 2, 3)), latents.std((0, 2, 3))
    before, after = vae.quant_conv, vae.post_quant_conv
    before.weight[:LATENT_CHANNELS] /= spread.view(-1, 1, 1, 1)
    before.bias[:LATENT_CHANNELS] = (before.bias[:LATENT_CHANNELS] - mean) / spread
    after.bias += after.weight.flatten(1) @ mean
    after.weight *= spread.view(1, -1, 1, 1)
    # No variance, so that hosts which sample the posterior get its mean.
    before.weight[LATENT_CHANNELS:] = 0
    before.bias[LATENT_CHANNELS:] = -30


def fit_preview(latents: Tensor, pixels: Tensor) -> dict[str, Any]:
    """The least-squares map from a latent cell to its mean colour."""
    cells = functional.pad(latents.movedim(1, -1).flatten(0, 2), (0, 1), value=1)
    colors = functional.avg_pool2d(pixels, 8).movedim(1, -1).flatten(0, 2)
    solution = torch.linalg.lstsq(cells.cpu().double(), colors.cpu().double()).solution
    *factors, bias = solution.round(decimals=4).tolist()
    return {"latent_rgb_factors": factors, "latent_rgb_factors_bias": bias}


def train_autoencoder(run: Run) -> None:
    drawings = Drawings(run.work / "drawings.npz", run.device)
    vae = build_vae().to(run.device)
    optimizer = FlatOptimizer(vae.named_parameters())

    def measure_loss(pixels: Tensor, noise: Tensor) -> Tensor:
        latents = encode_pictures(vae, pixels)
        decoded = decode_latents(vae, turn_in_groups(latents) + noise)
        # Holding the latents at unit size is what gives the added noise its meaning.
        drift = latents.mean((0, 2, 3)).square() + (latents.square().mean((0, 2, 3)) - 1).square()
        return reconstruction_loss(decoded, turn_in_groups(pixels)) + 0.02 * drift.mean()

    fast_loss = compiled(measure_loss, run)

    @Replayed
    def learn(pixels: Tensor, noise: Tensor) -> Tensor:
        with run.autocast():
            loss = fast_loss(pixels, noise)
        optimizer.step(loss)
        return loss.detach()

    def batches(size: tuple[int, int], count: int, many: int) -> list[tuple[Tensor, Tensor]]:
        pixels = mixed_pictures(drawings, count * many, size)
        noise = pixels.new_empty(len(pixels), LATENT_CHANNELS, size[0] // 8, size[1] // 8).normal_()
        noise *= 0.3 * torch.rand_like(noise[:, :1, :1, :1]).square()
        return list(zip(pixels.split(count), noise.split(count), strict=True))

    queue = batches(SQUARE, run.sized(32), 1)
    learn(*queue[0])
    for step, progress in run.steps():
        if not queue:
            queue = batches(SQUARE, run.sized(32), run.sized(24))
            queue += batches(OTHER_SIZES[int(torch.randint(3, ()))], 8, 1)
        optimizer.rate.fill_(rate_at(step, progress, 4e-3))
        loss = learn(*queue.pop())
        if step % 1000 == 0:
            run.say(f"autoencoder step {step}: loss {loss:.4f}")

    optimizer.load(optimizer.average)
    with torch.no_grad():
        pixels = drawings.sample(run.sized(1024)).pixels
        standardize_latents(vae, torch.cat([encode_pictures(vae, x) for x in pixels.split(128)]))
        latents = torch.cat([encode_pictures(vae, x) for x in pixels.split(128)])
    (run.work / "preview.json").write_text(json.dumps(fit_preview(latents, pixels)))
    save_weights(vae, run.work / "vae.safetensors")
    run.say(f"autoencoder done after {step + 1} steps")
