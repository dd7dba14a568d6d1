"""Saved workflows as graphs that the host can queue, which is the editor's job otherwise."""

import json
from collections.abc import Iterator
from typing import Any

from .host import ROOT, Graph

PREFIX = "anagram_"  # the editor finds a pack's templates by their files' names alone
SHIPPED = sorted(path.stem.removeprefix(PREFIX) for path in (ROOT / "workflows").glob("*.json"))
_EDITOR_ONLY = ("Note", "MarkdownNote")
_WIDGETS = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
# Options with which the editor adds a widget of its own, whose value is saved but not sent.
_COMPANIONS = ("control_after_generate", "image_upload")


def shipped(name: str) -> dict[str, Any]:
    return json.loads((ROOT / "workflows" / f"{PREFIX}{name}.json").read_bytes())


def graph_of(workflow: dict[str, Any], schemas: dict[str, Any]) -> Graph:
    """`schemas` is the host's /object_info. Widgets newer than the workflow are left out."""
    sources = {link: [str(node), output] for link, node, output, *_ in workflow["links"]}
    graph = {}
    for node in workflow["nodes"]:
        if node["type"] not in _EDITOR_ONLY:
            names = widget_names(schemas[node["type"]])
            saved = zip(names, node.get("widgets_values", ()), strict=False)
            values = {name: value for name, value in saved if name not in _COMPANIONS}
            links = {each["name"]: sources[each["link"]] for each in node["inputs"] if each["link"]}
            graph[str(node["id"])] = {"class_type": node["type"], "inputs": values | links}
    return graph


def inputs_of(graph: Graph, kind: str) -> dict[str, Any]:
    """The inputs of the graph's only node of a kind, to read or to change."""
    (inputs,) = (node["inputs"] for node in graph.values() if node["class_type"] == kind)
    return inputs


def widget_names(schema: dict[str, Any]) -> Iterator[str]:
    """A saved node holds its widgets' values by position, in this order."""
    for group in ("required", "optional"):
        for name, (kind, *options) in schema["input"].get(group, {}).items():
            if isinstance(kind, list) or kind in _WIDGETS:
                yield name
                yield from (each for each in _COMPANIONS if options and options[0].get(each))
