"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["runtime", "views", "method", "backends", "showing", "printing", "evaluation", "cli"]


def imported_by(folder):
    """The dotted names that a folder's files import, split into their parts."""
    for path in (ROOT / folder).rglob("*.py"):
        package = ".".join(["pack", *path.parent.relative_to(ROOT).parts])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield resolve_name("." * node.level + (node.module or ""), package).split(".")


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_of_the_core_imports_none_above_it(layer):
    imported = {part for name in imported_by(f"anagram_core/{layer}") for part in name[2:3]}
    assert "errors" in imported
    assert not imported & set(LAYERS[LAYERS.index(layer) + 1 :])


def test_the_core_knows_nothing_of_the_host_or_the_nodes():
    imported = {part for name in imported_by("anagram_core") for part in name[:2]}
    assert "torch" in imported
    assert not imported & {"comfy", "comfy_api", "folder_paths", "nodes", "benchmarks", "training"}
