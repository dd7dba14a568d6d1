"""A 3x3 convolution by Winograd's method, on tiles of 4x4 outputs.

Convolving is multiplying polynomials. Six values of a product cost six multiplications, and give
four outputs that would cost twelve. Along both axes, that is 36 multiplications in place of 144.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_POINTS = 0, 2 / 3, -2 / 3, 3 / 2, -3 / 2  # and infinity
_KERNEL, _OUTPUT, _INPUT = 3, 4, 6  # the sides of a kernel, and of a tile going out and coming in
_TILES_AT_ONCE, _KERNELS_AT_ONCE = 256, 320 * 640  # so that each part stays in the cache


def _values_at_points(terms: int) -> Tensor:
    """The matrix that evaluates a polynomial of so many terms along both axes."""
    powers = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    one_axis = torch.cat([powers, torch.eye(terms)[-1:]])
    return torch.kron(one_axis, one_axis)


@cache  # not on import, as a process cannot fork once torch has started its threads
def _transforms() -> tuple[Tensor, ...]:
    """From a tile to the points, from a kernel to the points, and from the points to a tile."""
    tile, kernel, output = map(_values_at_points, (_INPUT, _KERNEL, _OUTPUT))
    return tile.inverse().T.float(), kernel.float(), output.T.float()


def suits(layer: nn.Module) -> bool:
    return (
        isinstance(layer, nn.Conv2d)
        and (layer.kernel_size, layer.stride, layer.dilation) == ((3, 3), (1, 1), (1, 1))
        and (layer.padding, layer.padding_mode, layer.groups) == ((1, 1), "zeros", 1)
    )


def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As `F.conv2d(x, weight, bias, padding=1)`, to about 2e-6. Only `x` gets a gradient."""
    return _Convolution.apply(x, weight, bias)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.weight = weight
        output = _convolve(x, weight.flatten(2), mirrored=False).add_(bias[:, None, None])
        return output.detach()  # autograd would let no one write to a view that was made here

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        # The same convolution, from the outputs' channels to the inputs', with mirrored kernels.
        kernels = ctx.weight.flatten(2).transpose(0, 1)
        return _convolve(gradients[0], kernels, mirrored=True), None, None


def _convolve(x: Tensor, kernels: Tensor, mirrored: bool) -> Tensor:
    """`kernels` is (output channels, input channels, 9). The result has its channels last."""
    tile_to_points, kernel_to_points, points_to_tile = _transforms()
    if mirrored:
        kernel_to_points = kernel_to_points.flip(1)
    rows, channels, height, width = x.shape
    margins = 0, 0, 1, 1 + -width % _OUTPUT, 1, 1 + -height % _OUTPUT
    padded = F.pad(x.permute(0, 2, 3, 1), margins)
    tiles = padded.unfold(1, _INPUT, _OUTPUT).unfold(2, _INPUT, _OUTPUT).movedim(3, -1)
    output = x.new_empty(rows, tiles.shape[1], _OUTPUT, tiles.shape[2], _OUTPUT, len(kernels))
    step = -(-_KERNELS_AT_ONCE // channels)
    room = x.new_empty(min(step, len(kernels)), _INPUT**2, channels)  # reusing it saves page faults
    for part, place in zip(_parts(tiles), _parts(output.transpose(2, 3)), strict=True):
        values = _times_each(tile_to_points, part.reshape(-1, _INPUT**2, channels))
        for some, own_place in zip(kernels.split(step), place.split(step, dim=-1), strict=True):
            # One matrix product at each point, which sums over the input's channels.
            weights = _times_each(kernel_to_points, some.mT, room[: len(some)])
            products = values.transpose(0, 1) @ weights.permute(1, 2, 0)
            finished = _times_each(points_to_tile, products.transpose(0, 1))
            own_place.copy_(finished.view_as(own_place))
    return output.flatten(3, 4).flatten(1, 2)[:, :height, :width].permute(0, 3, 1, 2)


def _parts(tiles: Tensor) -> Iterator[Tensor]:
    """Split (rows, tiles down, tiles across, ...) into whole rows, or else into strips of one."""
    down = max(1, _TILES_AT_ONCE // tiles.shape[2])
    for rows in tiles.split(max(1, down // tiles.shape[1])):
        yield from rows.split(down, dim=1)


def _times_each(matrix: Tensor, batch: Tensor, out: Tensor | None = None) -> Tensor:
    """Many small products stay in the cache. `@` would join them into one, three times as slow."""
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch, out=out)
