"""ComfyUI's entry point. It imports nothing until the host asks, so other tools can pass by."""

from typing import Any

WEB_DIRECTORY = "web"


def comfy_entrypoint() -> Any:
    from .nodes import AnagramExtension

    return AnagramExtension()
