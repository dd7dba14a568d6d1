"""Visual anagrams by S2CO. The method is in sampler.py; it knows nothing of ComfyUI."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: torch takes seconds, and ComfyUI does not have diffusers.
_HOMES = {
    "Anagram": "results",
    "AnagramError": "errors",
    "Judge": "judge",
    "View": "views",
    "generate": "api",
    "load_model": "backends.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
