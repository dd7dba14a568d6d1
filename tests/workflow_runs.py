"""What lets a workflow run in a test: stand-ins for its files, and less work."""

import shutil

from anagram_core.io.images import to_image
from anagram_core.render.viewer import card_for
from anagram_core.views import View
from benchmarks.workflows import SHIPPED, shipped

# By kind of node.
LIGHTER = {
    "EmptyLatentImage": {"width": 64, "height": 64},
    "EmptySD3LatentImage": {"width": 64, "height": 64},
    "AnagramSampler": {"drafts": 1, "steps": 2},
    "AnagramOptimizer": {"iterations": 2},
    "AnagramUpscale": {"scale": 1.25},
    "AnagramAnimate": {"size": 128, "fps": 10},
}


def downloads_of(workflow):
    return [model for node in workflow["nodes"] for model in node["properties"].get("models", ())]


def provide_files(host):
    """The small random SDXL stands in for every download, and a test card for example.png."""
    models = host.base / "models"
    for model in (model for name in SHIPPED for model in downloads_of(shipped(name))):
        path = models / model["directory"] / model["name"]
        shutil.copy(models / "checkpoints" / "small.safetensors", path)
    (host.base / "input").mkdir(exist_ok=True)
    to_image(card_for(View())).save(host.base / "input" / "example.png")


def lightened(graph):
    return {
        key: node | {"inputs": node["inputs"] | LIGHTER.get(node["class_type"], {})}
        for key, node in graph.items()
    }


def assert_finished(outputs, graph, schemas):
    """The host skips an output node that fails validation, and runs the rest."""
    kinds = {key: node["class_type"] for key, node in graph.items()}
    assert outputs.keys() >= {key for key in graph if schemas[kinds[key]]["output_node"]}
