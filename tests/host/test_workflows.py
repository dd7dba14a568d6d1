"""The shipped workflows give pictures."""

import json

import torch

from anagram_core.results import read_pixels
from benchmarks.host import ROOT
from benchmarks.workflows import inputs_of, workflow_graph


def pictures(host, graph):
    """What each output node shows, by the kind of node and the output that feed it."""
    outputs = host.run(graph)
    shown = {}
    for key, node in graph.items():
        if node["class_type"] in ("SaveImage", "PreviewImage"):
            source, slot = node["inputs"]["images"]
            files = [host.base / each["type"] / each["filename"] for each in outputs[key]["images"]]
            shown[graph[source]["class_type"], slot] = [read_pixels(file) for file in files]
    return shown


def assert_anagram(shown, side):
    (picture,), (upright, turned) = shown["AnagramDecode", 0], shown["AnagramDecode", 1]
    assert picture.shape == (3, side, side)
    assert picture.float().std() > 10
    assert torch.equal(upright, picture)
    assert not torch.equal(turned, picture)


def test_the_pocket_workflow_runs_as_shipped(run):
    assert_anagram(pictures(run.host, workflow_graph("pocket", run.schemas)), 128)


def test_the_sdxl_workflow_runs_on_a_small_checkpoint(run):
    graph = workflow_graph("sdxl_turbo", run.schemas)
    inputs_of(graph, "CheckpointLoaderSimple")["ckpt_name"] = "small.safetensors"
    inputs_of(graph, "EmptyLatentImage").update(width=64, height=64)
    shown = pictures(run.host, graph)
    assert_anagram(shown, 64)
    assert len(shown["AnagramAttentionMaps", 0]) == 2
    assert len(shown["AnagramLossPlot", 0]) == 1


def test_the_sdxl_workflow_offers_its_checkpoint_for_download():
    nodes = json.loads((ROOT / "workflows" / "sdxl_turbo.json").read_bytes())["nodes"]
    (loader,) = (node for node in nodes if node["type"] == "CheckpointLoaderSimple")
    (model,) = loader["properties"]["models"]
    assert [model["name"]] == loader["widgets_values"]
    assert model["url"].endswith(model["name"])
    assert model["directory"] == "checkpoints"
