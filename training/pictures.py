"""Turns the stored drawings into endless varied pictures, on the training device."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.networks import PICTURE_SIZE
from training.vocabulary import INKS, KINDS, THINGS

SQUARE = (PICTURE_SIZE, PICTURE_SIZE)
COLORFUL = KINDS.index("colorful")
TRAITS = ("subject", "kind", "ink", "gray", "blurry", "dark")


@dataclass
class Pictures:
    pixels: Tensor  # count, 3, height, width, in -1..1
    coverage: Tensor  # count, 1, height, width: where the ink is
    traits: Tensor  # count, len(TRAITS): what a caption may say; ink is -1 where none applies


class Drawings:
    """The file that the data stage wrote. Drawings of weight zero are held out."""

    def __init__(self, path: Path, device: torch.device) -> None:
        with np.load(path) as stored:
            self.planes, self.subjects, self.kinds, self.weights = (
                torch.from_numpy(stored[name]).to(device)
                for name in ("planes", "subjects", "kinds", "weights")
            )
        self.device = device
        running = self.weights.cpu().double().cumsum(0)
        self.cumulative = (running / running[-1]).float().to(device)
        self.inks = torch.tensor(list(INKS.values()), device=device)

    def on_white(self, indices: Tensor) -> Tensor:
        """The drawings as their authors made them."""
        color, alpha = (self.planes[indices] / 255).split(3, dim=1)
        return functional.interpolate(color * alpha + 1 - alpha, SQUARE, mode="area") * 2 - 1

    def sample(self, count: int, size: tuple[int, int] = SQUARE) -> Pictures:
        chosen = torch.searchsorted(self.cumulative, self._uniform(count, 1e-7, 1 - 1e-6).flatten())
        subjects, kinds = self.subjects[chosen], self.kinds[chosen]
        colorful = (kinds == COLORFUL).view(-1, 1, 1, 1)
        color, alpha = (self.planes[chosen] / 255).split(3, dim=1)

        thicken = self._uniform(count, -1.5, 1.5).clamp(0, 1) * ~colorful
        alpha = alpha.lerp(functional.max_pool2d(alpha, 3, 1, 1), thicken)
        grid = self._placement(subjects < len(THINGS), size)
        layers = torch.cat([color * alpha, alpha], dim=1)
        color, alpha = functional.grid_sample(layers, grid, align_corners=False).split(3, dim=1)

        dark, blurry = self._chance(count, 0.04), self._chance(count, 0.03)
        gray = self._chance(count, 0.06) & colorful
        ink_index = torch.randint(1, len(INKS), (count,), device=self.device)
        ink_index = ink_index * self._chance(count, 0.65).flatten()
        ink = self.inks[ink_index][..., None, None] + self._uniform(count, -0.05, 0.05, 3)
        black_on_dark = dark & (ink_index == 0).view(-1, 1, 1, 1)
        ink = torch.where(black_on_dark, 1 - ink, ink)
        color = torch.where(colorful, color * self._uniform(count, 0.88, 1.06, 3), ink * alpha)
        paper = 1 - self._uniform(count, 0, 0.1, 3) * self._chance(count, 0.15)
        pixels = color + (1 - alpha) * torch.where(dark, 1.04 - paper, paper)

        pixels = torch.where(gray, pixels.mean(1, keepdim=True), pixels)
        soft = functional.avg_pool2d(functional.avg_pool2d(pixels, 4), 3, 1, 1, False, False)
        pixels = torch.where(blurry, functional.interpolate(soft, size, mode="bilinear"), pixels)

        ink_index = ink_index.masked_fill((colorful | black_on_dark).flatten(), -1)
        flags = [flag.flatten().long() for flag in (gray, blurry, dark)]
        traits = torch.stack([subjects, kinds, ink_index, *flags], dim=1)
        return Pictures(pixels.clamp(0, 1) * 2 - 1, alpha, traits)

    def _uniform(self, count: int, low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(count, channels, 1, 1, device=self.device).uniform_(low, high)

    def _chance(self, count: int, probability: float) -> Tensor:
        return self._uniform(count, 0, 1) < probability

    def _placement(self, may_mirror: Tensor, size: tuple[int, int]) -> Tensor:
        """For each pixel, where to read the drawing: scaled, stretched, moved, tilted, warped."""
        count, short = len(may_mirror), min(size)
        scale = self._uniform(count, 0.68, 1.05).maximum(self._uniform(count, 0.68, 1.0))
        stretch = self._uniform(count, -0.12, 0.12).exp()
        lean = (self._uniform(count, -1, 1) + self._uniform(count, -1, 1)) * math.radians(11)
        tilt = lean * self._chance(count, 0.7)

        def axis(pixels: int, extent: Tensor) -> Tensor:
            half = pixels / short
            extent = extent.clamp(max=1.04) * half**0.3
            shift = self._uniform(count, -0.6, 0.6) * (half - 0.95 * extent).clamp(min=0)
            centres = (torch.arange(pixels, device=self.device) * 2 + 1) / short - half
            return (centres - shift) / extent

        y, x = axis(size[0], scale / stretch).transpose(2, 3), axis(size[1], scale * stretch)
        mirror = 1 - 2 * (self._chance(count, 0.5) & may_mirror.view(-1, 1, 1, 1))
        across = (x * tilt.cos() - y * tilt.sin()) * mirror
        down = x * tilt.sin() + y * tilt.cos()

        def wave(along: Tensor) -> Tensor:
            phase = along * self._uniform(count, 1, 3) + self._uniform(count, 0, 2 * math.pi)
            return self._uniform(count, -0.02, 0.06).clamp(min=0) * phase.sin()

        return torch.stack([across + wave(y) + wave(x), down + wave(x) + wave(y)], dim=-1)[:, 0]


def turn(images: Tensor, view: int) -> Tensor:
    """One of the eight flips and turns. The first four keep a non-square shape."""
    flipped = images.flip([axis for bit, axis in ((1, -1), (2, -2)) if view & bit])
    return flipped.transpose(-1, -2) if view & 4 else flipped


def turn_in_groups(images: Tensor) -> Tensor:
    """Splits a batch evenly among the flips and turns that its shape allows."""
    views = 8 if images.shape[-1] == images.shape[-2] else 4
    return torch.cat([turn(group, view) for view, group in enumerate(images.chunk(views))])


def silhouettes(coverage: Tensor) -> Tensor:
    """The subject's area at the latent's size: cells with ink on all four sides."""
    inked = (functional.avg_pool2d(coverage, 8) > 0.08).float()
    inside = torch.ones_like(inked)
    for axis in (-1, -2):
        inside *= (inked.cumsum(axis) > 0) & (inked.flip(axis).cumsum(axis).flip(axis) > 0)
    return inside
