"""The methods that are compared. Each is a setting of the one sampler."""

import json
from dataclasses import dataclass
from typing import Any

from ..card import AUTO, ModelCard
from ..errors import AnagramError
from ..settings import BEST_OF, PRESETS, Settings

_GUIDANCES = (1, 2, 4)  # tried for averaging, on a model whose best is not known
_ABLATIONS: dict[str, dict[str, Any]] = {
    "no_structure": {"structure_weight": 0.0},
    "no_semantic": {"semantic_weight": 0.0},
    "no_fusion": {"fusion": "mean"},
}
_AVERAGES = {"average_4": 4, "average_30": 30}
NAMES = [*_AVERAGES, "s2co", *_ABLATIONS, AUTO, *PRESETS]


@dataclass(frozen=True)
class Method:
    name: str
    settings: Settings
    best_of: int = 1
    chooses_keywords: bool = False  # as the paper does; the notebook takes every word


def parse_method(text: str, card: ModelCard) -> Method:
    """Read a name with optional changes, such as "average_4:cfg=2" or "auto:steps=8,best_of=4"."""
    name, _, rest = text.partition(":")
    pairs = (change.partition("=") for change in rest.split(",") if change)
    changes = {key.strip(): _value(value.strip()) for key, _, value in pairs}
    best_of = changes.pop("best_of", 1)
    BEST_OF.check("best_of", best_of)
    return Method(text, _settings(name, card).changed(**changes), best_of, name == "paper")


def default_methods(card: ModelCard) -> list[str]:
    """Averaging, S2CO with its ablations, and our own presets."""
    averages = [
        method
        for name in _AVERAGES
        for method in (
            [name] if "average" in card.tuned else [f"{name}:cfg={g}" for g in _GUIDANCES]
        )
    ]
    tuned = ["s2co"] * ("s2co" in card.tuned)
    return [*averages, "published", "paper", *tuned, *_ABLATIONS, "fast", "match"]


def _settings(name: str, card: ModelCard) -> Settings:
    if name not in NAMES:
        raise AnagramError(f"There is no method {name!r}. Use one of: {', '.join(NAMES)}.")
    if name in _AVERAGES:
        return card.settings("average").changed(steps=_AVERAGES[name], **card.tuned.get(name, {}))
    if name == "s2co" or name in _ABLATIONS:
        changes = card.tuned.get("s2co", {}) | _ABLATIONS.get(name, {})
        return PRESETS["published"].changed(**changes)
    return card.settings(name)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
