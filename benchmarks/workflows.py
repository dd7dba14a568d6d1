"""The shipped workflows as graphs that the host can queue, which is the editor's job otherwise."""

import json
from collections.abc import Iterator
from typing import Any

from .host import ROOT, Graph

_EDITOR_ONLY = ("Note", "MarkdownNote")
_WIDGETS = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")


def workflow_graph(name: str, schemas: dict[str, Any]) -> Graph:
    """Read workflows/NAME.json. `schemas` is the host's /object_info."""
    workflow = json.loads((ROOT / "workflows" / f"{name}.json").read_bytes())
    sources = {link: [str(node), output] for link, node, output, *_ in workflow["links"]}
    graph = {}
    for node in workflow["nodes"]:
        if node["type"] not in _EDITOR_ONLY:
            names = _widget_names(schemas[node["type"]])
            values = dict(zip(names, node["widgets_values"], strict=True))
            values.pop("control_after_generate", None)
            links = {each["name"]: sources[each["link"]] for each in node["inputs"] if each["link"]}
            graph[str(node["id"])] = {"class_type": node["type"], "inputs": values | links}
    return graph


def inputs_of(graph: Graph, kind: str) -> dict[str, Any]:
    """The inputs of the graph's only node of a kind, to read or to change."""
    (inputs,) = (node["inputs"] for node in graph.values() if node["class_type"] == kind)
    return inputs


def _widget_names(schema: dict[str, Any]) -> Iterator[str]:
    """A saved node holds its widgets' values by position, in this order."""
    for group in ("required", "optional"):
        for name, (kind, *options) in schema["input"].get(group, {}).items():
            if isinstance(kind, list) or kind in _WIDGETS:
                yield name
                if options and options[0].get("control_after_generate"):
                    yield "control_after_generate"
