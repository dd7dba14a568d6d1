"""From a sampler's last latents to the Run that later nodes read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from ...anagram_core.method.routes import Route
from ..runs import Run
from ..sockets import WORDING, Conditioning
from .codec import still
from .conditioning import option_of


def run_from(
    model: Any,
    route: Route,
    samples: Tensor,
    seen: Tensor,
    maps: Tensor | None,
    conditionings: Sequence[Conditioning],
) -> Run:
    """`samples` are the LATENT's; `seen` is in the sampler's scale. The Run holds no GPU memory."""
    rows = seen.flatten(0, 1)
    stored = model.model.process_latent_out(rows.unsqueeze(2) if samples.ndim == 5 else rows)
    return Run(
        replace(route, codec=None, own=()),
        samples.clone(),  # a Run may be filed under the original, and must not keep that alive
        still(stored).unflatten(0, seen.shape[:2]).float().cpu(),
        None if maps is None else maps.cpu(),
        tuple(option_of(conditioning, WORDING, "") for conditioning in conditionings),
        conditionings=tuple(conditionings),
    )
