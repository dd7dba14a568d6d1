"""The Sampler's widgets that change a preset, and what the editor needs to show its values."""

from typing import Any

from comfy_api.latest import io

from ..anagram_core.models.card import AUTO, ModelCard
from ..anagram_core.models.sources import POCKET
from ..anagram_core.options import options_of
from ..anagram_core.settings import PRESETS, Settings
from .loader import PocketLoader
from .sockets import widget

# The value with which each leaves the preset's alone, in saved workflows and in the API.
_UNSET = {"steps": 0, "cfg": 0, "drafts": 0, "independence": -1}
_OPTIONS = dict(options_of(Settings))
_NAMES = [AUTO, *PRESETS]


def preset_input() -> Any:
    """It carries the table that web/presets.js reads."""
    table = {
        "widgets": {name: {"unset": _UNSET[name], "min": _OPTIONS[name].low} for name in _UNSET},
        "loaders": {PocketLoader.define_schema().node_id: _values_on(ModelCard.read(POCKET))},
        "others": _values_on(ModelCard()),
    }
    socket = io.Combo.Input(
        "preset",
        options=_NAMES,
        tooltip="auto is match on the pocket model, and published on all others. "
        "Choosing one resets steps, cfg, drafts and independence.",
    )
    socket.extra_dict["anagram_presets"] = table  # older hosts' Combo takes no such argument
    return socket


def override_input(name: str, **extras: Any) -> Any:
    unset, option = _UNSET[name], _OPTIONS[name]
    tooltip = f"{option.help} It follows the preset until you change it (in the API, {unset})."
    return widget(name, option, default=unset, min=unset, tooltip=tooltip, **extras)


def overrides_among(inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: inputs[name] for name, unset in _UNSET.items() if inputs[name] != unset}


def _values_on(card: ModelCard) -> dict[str, dict[str, float]]:
    presets = {name: card.settings(name) for name in _NAMES}
    return {name: {key: getattr(each, key) for key in _UNSET} for name, each in presets.items()}
