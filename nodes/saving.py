"""Saving files in the host's output folder."""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io, ui

from ..anagram_core.files import write_new


def prefix_input() -> Any:
    return io.String.Input("filename_prefix", default="anagram", tooltip="How file names begin.")


def save_output(prefix: str, contents: dict[str, bytes]) -> list[Any]:
    """A file for each suffix, numbered by the host, which refuses a prefix that leads outside."""
    output = folder_paths.get_output_directory()
    folder, name, counter, subfolder, _ = folder_paths.get_save_image_path(prefix, output)
    paths = write_new(Path(folder, f"{name}_{counter:05}_{next(iter(contents))}"), contents)
    return [ui.SavedResult(path.name, subfolder, io.FolderType.output) for path in paths]
