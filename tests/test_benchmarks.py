"""The benchmarks still run. Nothing here looks at how long they take."""

import json
import subprocess
import sys
from importlib import import_module

import pytest

from benchmarks.host import ROOT


@pytest.mark.parametrize("name", ["features", "gallery", "host_guider", "host_soak", "upscaling"])
def test_a_benchmark_imports(name):
    assert callable(import_module(f"benchmarks.{name}").main)


def test_the_speed_benchmark_gives_both_sides_one_precision_and_one_result(tmp_path):
    options = "--small --device cpu --dtype fp32 --repeats 0 --iterations 1 --no-count --json"
    command = [sys.executable, "-m", "benchmarks.speed", *options.split(), tmp_path / "speed.json"]
    subprocess.run(command, cwd=ROOT, check=True)
    results = json.loads((tmp_path / "speed.json").read_bytes())
    assert results["setup"]["dtype"] == "torch.float32"
    assert results["published"]["error_to_baseline"] < 1e-3
