"""What every method of the speed benchmark is given."""

import re
from dataclasses import dataclass
from typing import Any

import torch

from anagram_core.models.devices import DTYPES

# A lean method is the same preset with memory made short.
METHODS = ["baseline", "published", "fast", "published_lean", "fast_lean"]


@dataclass(frozen=True)
class Setup:
    small: bool
    device: str
    dtype: str  # of every method
    weights: str
    iterations: int = 5
    shared: bool = False

    def stored_as(self, weight: str) -> str:
        """If shared, the six deepest stacks of blocks read the same weights: 3 GiB, not 10."""
        stack = r"^(down_blocks\.2|up_blocks\.0)\.attentions\.\d"
        return re.sub(stack, "mid_block.attentions.0", weight) if self.shared else weight

    @property
    def torch_dtype(self) -> torch.dtype:
        return getattr(torch, DTYPES[self.dtype])

    @property
    def case(self) -> dict[str, Any]:
        """The published recipe, at rates that random weights, being steeper, can stand."""
        tokens = [[1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6]]
        return {"view": "flip_vertical", "tokens": tokens, "null_rate": 1e-4, "latent_rate": 1e-5}

    def case_for(self, method: str) -> dict[str, Any]:
        """`fast` has its own number of iterations."""
        return self.case | ({} if method.startswith("fast") else {"iterations": self.iterations})
