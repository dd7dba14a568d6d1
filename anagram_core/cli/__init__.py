"""The `anagram` command. Only a command that has work to do imports torch."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..api.records import __version__
from ..errors import AnagramError, is_out_of_memory
from . import evaluate, generate, pictures


def run() -> None:
    """The console script. The process is its own, so it may tune what the library leaves alone."""
    # Importing torch makes millions of objects, and sweeping them for garbage costs a second.
    gc.set_threshold(200_000)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("DIFFUSERS_VERBOSITY", "error")
    use_huge_pages()
    sys.exit(main())


def use_huge_pages() -> None:
    """Let Linux map large tensors in 2 MB at a time. torch reads this at its first tensor."""
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "anagram", description="Visual anagrams: one picture, a different subject in each view."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (generate, pictures, evaluate):
        command.add_to(commands)
    try:
        parsed = parser.parse_args(arguments)
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            parsed.run(parsed)
    except (AnagramError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        print("error: Out of memory. Use a smaller --size, or --preset average.", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(f"Stopped. {str(stop) or 'What was finished is saved.'}", file=sys.stderr)
        return 130
    return 0
