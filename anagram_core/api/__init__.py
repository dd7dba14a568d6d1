"""The Python library, which the command line is built on. Each name is imported on first use."""

lazy from ..errors import AnagramError
lazy from ..models.loading import load_model
lazy from ..scoring.judge import Judge
lazy from ..views import View
lazy from .generating import generate
lazy from .records import __version__
lazy from .results import Anagram

__all__ = ["Anagram", "AnagramError", "Judge", "View", "__version__", "generate", "load_model"]
