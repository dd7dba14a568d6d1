"""Completing a queued graph with the links that a picture's source implies.

An IMAGE holds neither the views that it was painted for nor, from Load Image, where it is clear.
"""

from typing import Any

from comfy_execution.graph_utils import is_link
from server import PromptServer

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
    if kind in ("LoadImage", "LoadImageOutput") and _MASK_EDITOR not in str(inputs.get("image")):
        return {"transparency": [source, 1]}
    if kind == "AnagramPickBest":
        return {"latent": [source, 2]}
    latent = inputs.get(_LATENT_INPUTS.get(kind))
    return {"latent": latent} if is_link(latent) else {}
