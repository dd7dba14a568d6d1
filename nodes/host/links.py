"""What a picture's source implies, which completes a queued graph with links.

An IMAGE holds neither the views that it was painted for nor, from Load Image, where it is clear.
"""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from server import PromptServer
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.io.images import opened
from ..sockets import pixels_of

Graph = dict[str, Any]
Link = list[Any]  # a node's id, and the number of its output

_SHOWING = ("AnagramPreview", "AnagramAnimate", "AnagramPrint")
_PICTURE_INPUTS = dict.fromkeys(_SHOWING, "picture") | {"AnagramSetPicture": "image"}
_LATENT_INPUTS = {"AnagramDecode": "latent", "VAEDecode": "samples", "VAEDecodeTiled": "samples"}
# Stock nodes that leave each part of a picture where it is, unless they are set to crop.
_KEEP_PLACES = {
    *("ImageScale", "ImageScaleBy", "ImageScaleToTotalPixels", "ImageScaleToMaxDimension"),
    *("ImageUpscaleWithModel", "ImageSharpen", "ImageBlur", "ImageQuantize", "ImageInvert"),
}
_MASK_EDITOR = "clipspace"  # in the names of its files, whose alpha is a mask over a whole picture


def add_implied_links() -> None:
    PromptServer.instance.add_on_prompt_handler(_completed)


def _completed(request: dict[str, Any]) -> dict[str, Any]:
    graph = request.get("prompt", {})
    for node in graph.values():
        if (kind := node.get("class_type")) in _PICTURE_INPUTS:
            inputs = {name: value for name, value in node["inputs"].items() if value is not None}
            implied = _implied_by(graph, inputs.get(_PICTURE_INPUTS[kind]))
            if kind not in _SHOWING or "view" in inputs:
                implied.pop("latent", None)
            node["inputs"] = implied | inputs
    return request


def _implied_by(graph: Graph, picture: Any, passed: tuple[str, ...] = ()) -> dict[str, Link]:
    """By the name of our input. The host has not checked the graph yet, and will name any fault."""
    if not is_link(picture) or picture[0] not in graph or picture[0] in passed or picture[1] != 0:
        return {}
    source = picture[0]
    kind, inputs = graph[source].get("class_type"), graph[source].get("inputs", {})
    if kind in _KEEP_PLACES and inputs.get("crop", "disabled") == "disabled":
        return _implied_by(graph, inputs.get("image"), (*passed, source))
    if _file_of(graph[source]):
        return {"transparency": [source, 1]}
    if kind == "AnagramPickBest":
        return {"latent": [source, 2]}
    latent = inputs.get(_LATENT_INPUTS.get(kind))
    return {"latent": latent} if is_link(latent) else {}


def _file_of(node: dict[str, Any]) -> str | None:
    """What a Load Image node reads, if its alpha says where the picture is clear."""
    name = node.get("inputs", {}).get("image")
    loads = node.get("class_type") in ("LoadImage", "LoadImageOutput") and isinstance(name, str)
    return name if loads and _MASK_EDITOR not in name else None


def own_pixels(picture: Tensor, transparency: Tensor | None) -> Tensor:
    """The running node's picture. It is refused if a node on its way has lost what is clear."""
    if transparency is None and picture.shape[-1] == 3 and (name := _loaded_without_mask()):
        with opened(Path(folder_paths.get_annotated_filepath(name))) as image:
            has_alpha = image.has_transparency_data
            if has_alpha and image.convert("RGBA").getchannel("A").histogram()[0]:
                raise AnagramError(
                    f"{name} has clear parts, which the nodes after Load Image have lost. Put Join "
                    "Image with Alpha right after Load Image, and connect its image and its mask."
                )
    return pixels_of(picture, transparency)


def _loaded_without_mask() -> str | None:
    graph = get_progress_state().dynprompt
    node = graph.get_node(get_executing_context().node_id)
    while not _file_of(node):
        links = {name: value for name, value in node["inputs"].items() if is_link(value)}
        source = links.get("picture") or links.get("image") or links.get("images")
        # A node that is given a mask has dealt with what is clear.
        if not source or links.keys() & {"mask", "alpha"}:
            return None
        node = graph.get_node(source[0])
    return _file_of(node)
