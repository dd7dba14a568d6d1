"""Graphs that users have saved go on working. Add to tests/saved, but never change its graphs."""

import json

import pytest
from PIL import Image

from benchmarks.workflows import graph_of
from tests.schemas import SNAPSHOT, broken, promises_of
from tests.workflow_runs import assert_finished, lightened, provide_files

SAVED = SNAPSHOT.parent
WORKFLOWS = sorted(SAVED.glob("*/workflows/*.json"))
PROMISED = json.loads(SNAPSHOT.read_bytes())


def test_no_promise_of_the_schemas_is_broken(run):
    assert len(PROMISED) > 30
    assert not list(broken(PROMISED, promises_of(run.schemas)))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda node: node["widgets"].insert(0, "new"), "its widgets"),
        (lambda node: node["sockets"].remove("negative"), "its sockets"),
        (lambda node: node["outputs"].insert(0, "IMAGE"), "its outputs"),
        (lambda node: node["inputs"]["cfg"].update(type="INT"), "another type"),
        (lambda node: node["inputs"]["steps"].update(max=2), "narrower"),
        (lambda node: node["inputs"]["preset"]["options"].pop(), "lost a choice"),
        (lambda node: node["inputs"]["denoise"].update(default=0.5), "another default"),
        (lambda node: node["inputs"]["vae"].update(required=True), "vae must be optional"),
        (lambda node: node["inputs"].update(new={"type": "X", "required": True}), "new must be"),
    ],
)
def test_each_kind_of_break_is_noticed(change, fault):
    changed = json.loads(SNAPSHOT.read_bytes())
    change(changed["AnagramSampler"])
    (found,) = broken(PROMISED, changed)
    assert fault in found


def test_additions_break_nothing():
    changed = json.loads(SNAPSHOT.read_bytes())
    node = changed["AnagramNew"] = changed["AnagramSampler"]
    node["widgets"].append("new")
    node["inputs"]["new"] = {"type": "INT", "required": False, "default": 1}
    node["inputs"]["preset"]["options"].insert(0, "new")
    assert not list(broken(PROMISED, changed))


@pytest.fixture(scope="module")
def assert_runs(run):
    provide_files(run.host)
    return lambda graph: assert_finished(run.host.run(lightened(graph)), graph, run.schemas)


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_saved_workflow_runs(run, assert_runs, path):
    assert_runs(graph_of(json.loads(path.read_bytes()), run.schemas))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/from-the-editor.png")))
def test_a_picture_s_workflow_still_means_the_graph_that_made_it(run, assert_runs, path):
    with Image.open(path) as picture:
        queued, workflow = (json.loads(picture.info[key]) for key in ("prompt", "workflow"))
    graph = graph_of(workflow, run.schemas)
    assert {key: node["inputs"] for key, node in queued.items()} == {
        key: node["inputs"] for key, node in graph.items()
    }
    assert_runs(queued)
