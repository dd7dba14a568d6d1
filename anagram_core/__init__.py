"""Visual anagrams by S2CO. The method is in s2co/, and nothing here knows of ComfyUI."""

from typing import Any

__all__ = ["Anagram", "AnagramError", "Judge", "View", "__version__", "generate", "load_model"]


def __getattr__(name: str) -> Any:
    """ComfyUI imports this package too, but has neither diffusers nor the Python of api/."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
