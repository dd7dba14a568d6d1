"""Imports point one way, and ComfyUI gets just what it imports."""

import ast
import graphlib
import re
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

from anagram_core import __version__

ROOT = Path(__file__).parent.parent
# Each may import only those before it.
CORE = "errors options io views settings s2co models scoring render api evaluation cli"
LAYERS = [f"anagram_core/{layer}" for layer in [*CORE.split(), "__init__", "__main__"]]
LAYERS += ["nodes/sockets", "nodes/host", "nodes"]
MODULES = {
    path.relative_to(ROOT).as_posix()
    for package in ("anagram_core", "nodes")
    for path in (ROOT / package).rglob("*.py")
}


def names_imported_by(module):
    """Dotted names, from anywhere in the file: lazy imports and those in functions too."""
    package = ".".join(["pack", *Path(module).parent.parts])
    for node in ast.walk(ast.parse((ROOT / module).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def module_of(name):
    path = Path(*name.split(".")[1:])
    files = (
        each for place in (path, path.parent) for each in (f"{place}.py", f"{place}/__init__.py")
    )
    return next(file for file in map(Path.as_posix, map(Path, files)) if file in MODULES)


IMPORTS = {
    module: {module_of(name) for name in names_imported_by(module) if name.startswith("pack.")}
    for module in MODULES
}


def layer_of(module):
    return next(at for at, layer in enumerate(LAYERS) if re.match(rf"{layer}[/.]", module))


def imported_by_the_host():
    found, waiting = set(), ["nodes/__init__.py"]
    while waiting:
        found.add(module := waiting.pop())
        waiting += IMPORTS[module] - found
    return found | {
        f"{package.as_posix()}/__init__.py"
        for module in found
        for package in Path(module).parents[:-1]
    }


def test_no_module_imports_from_a_layer_above_its_own():
    assert "anagram_core/s2co/sampling.py" in IMPORTS["anagram_core/s2co/pipeline.py"]
    assert not [
        (module, imported)
        for module in MODULES
        for imported in IMPORTS[module]
        if layer_of(imported) > layer_of(module)
    ]


def test_there_is_no_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == MODULES


def test_the_core_knows_nothing_of_the_host():
    core = (module for module in MODULES if module.startswith("anagram_core"))
    libraries = {name.split(".")[0] for module in core for name in names_imported_by(module)}
    assert "torch" in libraries
    assert not libraries & {"comfy", "comfy_api", "folder_paths", "benchmarks", "training"}


def test_the_registry_gets_the_modules_that_the_host_imports_and_no_others():
    lines = (ROOT / ".comfyignore").read_text().splitlines()
    ignored = tuple(line[1:] for line in lines if line.startswith("/"))
    assert {
        module for module in MODULES if not module.startswith(ignored)
    } == imported_by_the_host()


@pytest.mark.parametrize("module", sorted(imported_by_the_host()))
def test_a_module_of_the_host_suits_its_python_and_the_registry(module):
    text = (ROOT / module).read_text("utf-8")
    ast.parse(text, feature_version=(3, 12))
    assert "diffusers" not in {name.split(".")[0] for name in names_imported_by(module)}
    assert not re.search(r"urlopen|os\.environ|importlib", text)  # the Registry's scan flags these


def test_the_version_is_the_projects():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == __version__
