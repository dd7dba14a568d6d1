"""Our socket types, what rides on the host's, and widgets made from the core's options."""

from dataclasses import dataclass, replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.card import ModelCard
from ..anagram_core.errors import AnagramError
from ..anagram_core.options import Option
from ..anagram_core.settings import Settings
from ..anagram_core.views import View

CATEGORY = "anagram"
ViewSocket = io.Custom("ANAGRAM_VIEW")
OptimizerSocket = io.Custom("ANAGRAM_OPTIMIZER")

Conditioning = list[Any]  # of [embedding, options]

# Keys in a conditioning's options.
VIEW = "anagram_view"
KEYWORDS = "anagram_keywords"
WORDING = "anagram_wording"
EMPTY_PROMPT = "anagram_empty_prompt"
# The key in a LATENT.
RUN = "anagram_run"
# The attachment of a MODEL, and of a CLIP's patcher, that holds its ModelCard.
CARD = "anagram_card"


@dataclass(frozen=True)
class Run:
    """What the sampler tells the nodes after it."""

    views: tuple[View, ...]
    settings: Settings
    losses: dict[int, Tensor]
    wordings: tuple[str, ...]  # each view's prompt, or "" where the stock encoder was used
    side_by_side: Tensor  # (batch,)

    def only(self, pictures: list[int]) -> "Run":
        losses = {step: values[..., pictures] for step, values in self.losses.items()}
        return replace(self, losses=losses, side_by_side=self.side_by_side[pictures])

    def after(self, move: View) -> "Run":
        """The run of a latent that has been moved, with views that still show their subjects."""
        return replace(self, views=tuple(move.inverse.then(view) for view in self.views))


def run_of(latent: dict[str, Any]) -> Run:
    if RUN not in latent:
        raise AnagramError(
            "This latent did not come from the Anagram Sampler, so its views are not known. "
            "Connect the Anagram Sampler's latent, or use the stock VAE Decode."
        )
    return latent[RUN]


def card_of(patcher: Any) -> ModelCard:
    return patcher.get_attachment(CARD) or ModelCard()


def advanced(socket: Any) -> Any:
    """Older hosts have no `advanced` argument, but all pass extras on to the editor."""
    socket.extra_dict["advanced"] = True
    return socket


def widget(name: str, option: Option, **extras: Any) -> Any:
    common = {"default": option.default, "tooltip": option.help} | extras
    if option.choices:
        return io.Combo.Input(name, options=list(option.choices), **common)
    if isinstance(option.default, bool):
        return io.Boolean.Input(name, **common)
    common = {"min": option.low, "max": option.high} | common
    if isinstance(option.default, int):
        return io.Int.Input(name, **common)
    # The editor rounds what is typed to the step's decimals, even when told not to round.
    step = 1e-6 if name.endswith("_rate") else 0.001
    return io.Float.Input(name, **({"step": step} | common))
