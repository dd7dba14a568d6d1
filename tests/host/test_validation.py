"""Whatever is sent through the API, a bad value gets one error, which names its input."""

import json

import pytest

from benchmarks.host import HostError
from tests.host.graphs import POCKET, decoded, empty, node, prompt, sampler, view

NAN, INFINITY = float("nan"), float("inf")
IMAGE, JUDGE = node("EmptyImage", width=64, height=64), node("AnagramJudgeLoader")
SOURCES = {
    "STRING": "a duck",
    "MODEL": POCKET,
    "CLIP": POCKET[1],
    "VAE": POCKET[2],
    "CONDITIONING": prompt("a duck"),
    "LATENT": empty(),
    "IMAGE": IMAGE,
    "ANAGRAM_VIEW": view("rotate_90"),
    "ANAGRAM_JUDGE": JUDGE,
    "ANAGRAM_SCORES": node(
        "AnagramScore", judge=JUDGE, picture=decoded(sampler()), latent=sampler()
    ),
}


def inputs_of(run):
    """Each input of each of our nodes, with that node as it would be accepted."""
    for name, schema in run.schemas.items():
        if schema["python_module"] == "custom_nodes.anagram":
            required = schema["input"].get("required", {})
            given = {key: SOURCES[kind] for key, (kind, _) in required.items() if kind in SOURCES}
            for socket, (kind, options) in (required | schema["input"].get("optional", {})).items():
                shows = name in ("AnagramPreview", "AnagramAnimate", "AnagramPrint")
                needs_view = shows and socket != "latent"
                views = {"view": SOURCES["ANAGRAM_VIEW"], "words": ""} if needs_view else {}
                yield node(name, **given | views), socket, kind, options


def send(run, graph):
    return run.shown(graph) if run.schemas[graph.kind]["output_node"] else run(graph)


def test_a_value_outside_its_limits_is_refused_as_it_is_queued(run):
    tried, version = 0, run.host.request("/system_stats")["system"]["comfyui_version"]
    for good, socket, kind, options in inputs_of(run):
        values = ["sideways", 7, {}] if kind == "COMBO" else []
        if kind in ("INT", "FLOAT"):
            values = [INFINITY, "many", {}, options["min"] - 1, 2 * options["max"] + 1]
        for value in values:
            # The oldest host checks no choice, so we do, as the node starts.
            late = kind == "COMBO" and version == "0.3.75"
            message = f"^{socket} must be one of" if late else "node_errors"
            with pytest.raises(HostError, match=message) as refusal:
                # Score is an output too, and the host accepts a graph with any sound output.
                send(run, good.changed(**{socket: value}, scores=None))
            if late:
                continue
            faulty = json.loads(str(refusal.value))["node_errors"].values()
            named = [error["extra_info"]["input_name"] for one in faulty for error in one["errors"]]
            assert [name for name in named if name != "scores"] == [socket]
            tried += 1
    assert tried > 200


def test_nan_and_a_value_in_place_of_a_link_are_refused(run):
    for good, socket, kind, _ in inputs_of(run):
        if kind not in ("INT", "COMBO", "STRING", "BOOLEAN"):
            with pytest.raises(HostError, match=f"^{socket} must be "):
                send(run, good.changed(**{socket: NAN if kind == "FLOAT" else "a duck"}))


@pytest.mark.parametrize(
    ("socket", "graph"),
    [
        ("null_rate", node("AnagramOptimizer", null_rate=node("PrimitiveFloat", value=NAN))),
        ("seed", sampler(seed=node("PrimitiveInt", value=-5))),
        ("latent", sampler(latent={"samples": 7})),
    ],
)
def test_a_linked_number_and_a_made_up_latent_are_checked_too(run, socket, graph):
    with pytest.raises(HostError, match=f"^{socket} must be "):
        run(graph)
