"""Whatever is sent through the API, a bad value is refused as it is queued, with its name."""

import time

import pytest

from benchmarks.host import HostError
from tests.host.graphs import node

NAN, INFINITY = float("nan"), float("inf")


def bad_values(kind, options):
    if kind in ("INT", "FLOAT"):
        return [NAN, INFINITY, "many", {}, None, options["min"] - 1, options["max"] + 1]
    if kind == "COMBO":
        return ["sideways", 7, {}]
    return [] if kind in ("STRING", "BOOLEAN") else [7, "a duck"]


def cases(run):
    for name, schema in run.schemas.items():
        if schema["python_module"] == "custom_nodes.anagram":
            inputs = schema["input"].get("required", {}) | schema["input"].get("optional", {})
            for socket, description in inputs.items():
                yield from ((name, socket, value) for value in bad_values(*description))


def test_every_input_of_every_node_refuses_bad_values_at_once(run):
    tried = list(cases(run))
    assert len(tried) > 200
    for name, socket, value in tried:
        graph = {"bad": {"class_type": name, "inputs": {socket: value}}}
        if run.schemas[name]["output"]:
            graph["kept"] = {"class_type": "TestKeep", "inputs": {"value": ["bad", 0], "number": 0}}
        started = time.monotonic()
        with pytest.raises(HostError, match=f'{socket} must be |"details": "{socket}, '):
            run.host.queue(graph)
        assert time.monotonic() - started < 1


def test_nan_that_comes_by_a_link_is_refused_too(run):
    rate = node("PrimitiveFloat", value=NAN)
    with pytest.raises(HostError, match="null_rate must be a number"):
        run(node("AnagramOptimizer", null_rate=rate))
