"""The shipped workflows and the API example give pictures. tests/editor opens them too."""

import subprocess
import sys

import pytest
import torch
from PIL import Image

from anagram_core.io.images import read_pixels
from benchmarks.host import ROOT
from benchmarks.workflows import PREFIX, SHIPPED, graph_of, inputs_of, shipped, widget_names
from tests.workflow_runs import assert_finished, downloads_of, lightened

EXAMPLE = ROOT / "api_example"


def saved_picture(run, graph):
    outputs = run.host.run(graph)
    assert_finished(outputs, graph, run.schemas)
    (save,) = (key for key, node in graph.items() if node["class_type"] == "SaveImage")
    return read_pixels(run.host.base / "output" / outputs[save]["images"][0]["filename"])


@pytest.mark.parametrize("name", SHIPPED)
def test_a_workflow_has_a_note_a_thumbnail_its_downloads_and_every_widget(run, name):
    nodes = shipped(name)["nodes"]
    assert [node["type"] for node in nodes].count("MarkdownNote") == 1
    assert Image.open(ROOT / "workflows" / f"{PREFIX}{name}.jpg").size == (400, 400)
    files = {value for node in nodes for value in node["widgets_values"] if ".safet" in str(value)}
    assert files == {model["url"].rsplit("/")[-1] for model in downloads_of(shipped(name))}
    for node in (node for node in nodes if node["type"] != "MarkdownNote"):
        assert len(node["widgets_values"]) == len(list(widget_names(run.schemas[node["type"]])))


def test_the_host_lists_and_serves_the_templates(host):
    """A folder called example or examples would be served in place of workflows."""
    assert sorted(host.request("/workflow_templates")["anagram"]) == [PREFIX + n for n in SHIPPED]
    assert host.request("/api/workflow_templates/anagram/anagram_pocket.json") == shipped("pocket")


@pytest.mark.parametrize("name", [name for name in SHIPPED if not downloads_of(shipped(name))])
def test_a_pocket_template_has_no_keywords_to_outlive_its_prompts(run, name):
    graph = graph_of(shipped(name), run.schemas)
    assert {node["inputs"].get("keywords") for node in graph.values()} == {"", None}


def test_the_pocket_workflow_runs_as_shipped(run):
    picture = saved_picture(run, graph_of(shipped("pocket"), run.schemas))
    assert picture.shape == (3, 128, 128)
    assert picture.float().std() > 10


def test_the_flux_workflow_runs_on_a_small_flux(run):
    graph = lightened(graph_of(shipped("flux"), run.schemas))
    inputs_of(graph, "CheckpointLoaderSimple")["ckpt_name"] = "small.safetensors"
    graph["model"] = {"class_type": "TestFamily", "inputs": {"family": "flux"}}
    graph["vae"] = {"class_type": "TestFamilyVae", "inputs": {"family": "flux"}}
    for node in graph.values():
        node["inputs"] |= {name: [name, 0] for name in node["inputs"].keys() & {"model", "vae"}}
    assert saved_picture(run, graph).shape == (3, 64, 64)


def example(host, *arguments):
    script = [sys.executable, EXAMPLE / "make_anagram.py", "--server", f"127.0.0.1:{host.port}"]
    return subprocess.run([*script, *arguments], capture_output=True, text=True, check=False)


def test_the_example_script_fetches_the_picture_and_its_views(host, tmp_path):
    done = example(host, "a duck", "a rabbit", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    picture, upright, flipped = (read_pixels(path) for path in sorted(tmp_path.iterdir()))
    assert torch.equal(upright, picture)
    assert torch.equal(flipped, picture.flip(1))
    assert "a rabbit" in Image.open(min(tmp_path.iterdir())).info["prompt"]


def test_the_example_script_says_why_a_job_failed(host, tmp_path):
    done = example(host, "a duck", "a giraffe", "--out", tmp_path)
    assert done.returncode == 1
    assert "knows no subject in 'a giraffe'" in done.stderr
