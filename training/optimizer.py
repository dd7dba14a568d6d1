"""Muon and Adam on one flat vector, in so few kernels that a CUDA graph can hold the step."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn


def orthogonalize(matrices: Tensor) -> Tensor:
    """Pushes the singular values of a stack of wide matrices towards one (Newton-Schulz)."""
    result = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    result = result.bfloat16() if result.is_cuda else result
    for _ in range(5):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.baddbmm(result, polynomial, result, beta=3.4445)
    return result.float()


class FlatOptimizer:
    """Muon for the hidden matrices if `muon` is set, and Adam for the rest. Keeps an average."""

    def __init__(
        self,
        named: Iterable[tuple[str, nn.Parameter]],
        muon: bool = True,
        momentum: float = 0.95,
        decay: float = 0.02,
        averaging: float = 0.995,
    ) -> None:
        names, parameters = zip(*named, strict=True)
        self.parameters = list(parameters)
        self.momentum, self.averaging = momentum, averaging
        self.sizes = [parameter.numel() for parameter in parameters]
        # One spare slot at the end is what the padding of the stacked matrices points to.
        self.spare = parameters[0].new_zeros(1)
        self.weights = torch.cat([*(each.detach().flatten() for each in parameters), self.spare])
        self.average = self.weights.clone()
        self.first, self.second, self.decay = (torch.zeros_like(self.weights) for _ in range(3))
        self.rate, self.count = self.spare.clone(), self.spare.clone()

        slots = self._split(torch.arange(len(self.weights), device=self.spare.device))
        by_shape: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
        for name, slot in zip(names, slots, strict=True):
            if slot.ndim < 2 or "embedding.weight" in name:
                continue
            self.decay[slot] = decay
            matrix = slot.flatten(1)
            matrix = matrix.T if len(matrix) > matrix.shape[1] else matrix
            if muon and len(matrix) >= 32:
                by_shape[max(len(matrix), 128), 512 if matrix.shape[1] <= 512 else 0].append(matrix)
        self.stacks = [self._stack(matrices) for matrices in by_shape.values()]

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat[:-1].split(self.sizes)
        return [part.view(each.shape) for part, each in zip(parts, self.parameters, strict=True)]

    def _stack(self, matrices: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Slots of matrices padded to one shape, and the gains that give them Adam's step size."""
        rows, columns = (max(matrix.shape[axis] for matrix in matrices) for axis in (0, 1))
        slots = matrices[0].new_full((len(matrices), rows, columns), len(self.weights) - 1)
        for padded, matrix in zip(slots, matrices, strict=True):
            padded[: len(matrix), : matrix.shape[1]] = matrix
        gains = self.weights.new_tensor([0.2 * matrix.shape[1] ** 0.5 for matrix in matrices])
        return slots, gains.view(-1, 1, 1)

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad(), torch.autocast(loss.device.type, enabled=False):
            gradient = torch.cat([*(each.flatten() for each in gradients), self.spare])
            gradient = gradient.nan_to_num(0, 0, 0)
            gradient /= gradient.norm().clamp(min=1)
            self.count += 1
            self.first.lerp_(gradient, 1 - self.momentum)
            self.second.lerp_(gradient.square(), 0.01)
            spread = (self.second / (1 - 0.99**self.count)).sqrt() + 1e-10
            update = self.first / spread
            ahead = gradient.lerp(self.first, self.momentum)
            for slots, gains in self.stacks:
                directions = orthogonalize(ahead[slots]) * gains
                update.scatter_(0, slots.flatten(), directions.flatten())
            self.weights -= self.rate * update.addcmul_(self.decay, self.weights)
            self.average.lerp_(self.weights, (8 / (self.count + 7)).clamp(min=1 - self.averaging))
            self.load(self.weights)

    @torch.no_grad()
    def load(self, flat: Tensor) -> None:
        """Puts `weights` or `average` into the network."""
        torch._foreach_copy_(self.parameters, self._split(flat))
