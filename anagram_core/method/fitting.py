"""Bringing a picture to the size that is wanted."""

import torch.nn.functional as F
from torch import Tensor


def fitted(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """Fill a width and height with the middle of (batch, channels, ...) pictures in [0, 1]."""
    (width, height), (rows, columns) = size, pictures.shape[-2:]
    scale = min(columns / width, rows / height)
    across, down = (max(1, round(side * scale)) for side in size)
    left, top = (columns - across) // 2, (rows - down) // 2
    middle = pictures[..., top : top + down, left : left + across]
    return F.interpolate(middle, (height, width), mode="bicubic", antialias=True).clamp(0, 1)
