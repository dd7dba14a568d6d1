"""A parity case in the product's terms. It imports only torch, so the host can use it too."""

from typing import Any

import torch
from torch import Tensor


def case_changes(case: dict[str, Any]) -> dict[str, Any]:
    """The case's changes to the `published` preset, whose options have the recipe's names."""
    return {key: case[key] for key in case.keys() - {"name", "view", "tokens"}}


def case_keywords(case: dict[str, Any], tokens: int) -> Tensor:
    return torch.stack(
        [
            torch.zeros(tokens).index_add(0, torch.tensor(at) % tokens, torch.ones(len(at)))
            for at in case["tokens"]
        ]
    )


def case_noise(inputs: dict[str, Tensor]) -> Any:
    """A noise source that draws the case's own."""

    def source(_seeds: object, _shape: object, device: torch.device) -> Any:
        draws = iter([inputs["latent"], *inputs["noises"]])
        return lambda count: next(draws)[None].to(device)

    return source
