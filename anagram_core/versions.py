"""What made a result, for its record."""

import platform
from functools import cache
from importlib.metadata import version

from . import __version__


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "diffusers", "transformers")}
    return {"anagram": __version__, "python": platform.python_version(), **libraries}
