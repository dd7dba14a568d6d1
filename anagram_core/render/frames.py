"""Draws the moments of a move, as web/motion.js does in the browser."""

from __future__ import annotations

__lazy_modules__ = ["torch", "torch.nn"]

import math
from dataclasses import astuple

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch.nn import functional

from .motion import Key, Move, Sprite

BACKDROP = "#1b1d22"
_MASK_DETAIL = 4  # outlines are drawn this much larger, for smooth edges


def key_at(keys: list[Key], time: float) -> Key:
    place = time * (len(keys) - 1)
    index = min(int(place), len(keys) - 2)
    pairs = zip(astuple(keys[index]), astuple(keys[index + 1]), strict=True)
    return Key(*((a + np.subtract(b, a) * (place - index)).tolist() for a, b in pairs))


class MoveDrawer:
    def __init__(self, move: Move, stills: list[Image.Image], size: tuple[int, int]) -> None:
        """`size` is the picture's own, in which the move is given. The stills may have any."""
        self.move, self.start, self.end = move, stills[move.start], stills[move.end]
        self.scale = np.divide(self.start.size, size)
        self.cutouts = [self._cut_out(sprite) for sprite in move.sprites]

    def frame(self, time: float) -> Image.Image:
        if time == 0:  # with no trace of the cuts
            return self.start
        key, size = key_at(self.move.keys, time), self.start.size
        # The scene is drawn at full size on a larger stage, which is then scaled to the frame.
        margin = np.multiply(size, (1 / key.zoom - 1) / 2).round().clip(max=max(size))
        stage = Image.new("RGB", tuple((size + 2 * margin).astype(int).tolist()), BACKDROP)
        corner = (margin + np.multiply(key.sway, size[0])).round().astype(int)
        if self.move.field:
            stage.paste(self._warped(key.travel), corner.tolist())
        elif key.blend < 1:
            self._lay_sprites(stage, key, corner)
        stage.paste(self.end, corner.tolist(), Image.new("L", size, round(255 * key.blend)))
        rim = ((size - np.multiply(stage.size, key.zoom)) / 2).round().astype(int)
        frame = Image.new("RGB", size, BACKDROP)
        frame.paste(stage.resize((size - 2 * rim).tolist(), reducing_gap=2), rim.tolist())
        return frame

    def _cut_out(self, sprite: Sprite) -> Image.Image:
        low, high = np.reshape(sprite.box, (2, 2)) * self.scale
        low, high = np.floor(low), np.ceil(high)
        cutout = self.start.crop((*low, *high)).convert("RGBA")
        if sprite.outline:
            mask = Image.new("L", (cutout.width * _MASK_DETAIL, cutout.height * _MASK_DETAIL))
            points = (sprite.outline * self.scale - low) * _MASK_DETAIL
            ImageDraw.Draw(mask).polygon(points.ravel().tolist(), 255, 255, _MASK_DETAIL)
            cutout.putalpha(mask.reduce(_MASK_DETAIL))
        return cutout

    def _lay_sprites(self, stage: Image.Image, key: Key, corner: np.ndarray) -> None:
        sprites, middle = self.move.sprites, np.divide(self.start.size, 2)
        centres = np.reshape([sprite.box for sprite in sprites], (-1, 2, 2)).mean(1)
        places = (centres + key.travel * np.array([each.shift for each in sprites])) * self.scale
        places = corner + middle + key.spread * (places - middle)
        for sprite, cutout, (x, y) in zip(sprites, self.cutouts, places.tolist(), strict=True):
            if (spin := key.spins[sprite.spin]) != [[1, 0], [0, 1]]:
                cutout = _spun(cutout, np.array(spin))
            at = math.floor(x - cutout.width / 2 + 0.5), math.floor(y - cutout.height / 2 + 0.5)
            stage.paste(cutout, at, cutout)

    def _warped(self, travel: float) -> Image.Image:
        width, height = self.start.size
        field = torch.tensor(self.move.field).movedim(-1, 0)[None]
        looks = 2 * functional.interpolate(field, (height, width), mode="bilinear") - 1
        own = functional.affine_grid(torch.eye(3)[None, :2], [1, 3, height, width], False)
        pixels = torch.from_numpy(np.array(self.start)).movedim(-1, 0)[None].float()
        grid = own.lerp(looks.movedim(1, -1), travel)
        warped = functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)
        return Image.fromarray(warped[0].movedim(0, -1).round().byte().numpy())


def _spun(cutout: Image.Image, spin: np.ndarray) -> Image.Image:
    """Turned about its centre, with a clear rim of a pixel for the edge to fade into."""
    if abs(np.linalg.det(spin)) < 1e-3:  # a flipping card, seen edge on
        return Image.new("RGBA", (1, 1))
    rimmed = cutout.crop((-1, -1, cutout.width + 1, cutout.height + 1))
    growth = np.ceil((abs(spin) @ rimmed.size - rimmed.size) / 2)
    size = rimmed.size + 2 * growth  # alike on both sides, or the centre would tremble
    back = np.linalg.inv(spin)
    looks = np.column_stack([back, (rimmed.size - back @ size) / 2]).ravel().tolist()
    return rimmed.transform(
        tuple(size.astype(int).tolist()), Image.Transform.AFFINE, looks, Image.Resampling.BILINEAR
    )
