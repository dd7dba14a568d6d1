"""Time the plain recipe and our presets side by side, on SDXL's UNet with random weights.

python -m benchmarks.speed --json FILE [--small] [--comfyui]
"""

import argparse
import json
import multiprocessing
import platform
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from anagram_core.runtime.devices import choose_device, device_name

from .host import running_host
from .timing import worker
from .timing.setup import METHODS, Setup

Results = dict[str, dict[str, Any]]


def time_on_diffusers(setup: Setup, methods: list[str], repeats: int, count: bool) -> Results:
    """Each method has a process of its own, and they take turns."""
    with ExitStack() as stack:
        pools = {name: stack.enter_context(_own_process()) for name in methods}
        for job in [pool.submit(worker.load, setup, name) for name, pool in pools.items()]:
            job.result()
        runs: dict[str, list[dict[str, Any]]] = {name: [] for name in methods}
        for _ in range(1 + repeats):
            for name, pool in pools.items():
                runs[name].append(pool.submit(worker.run).result())
                print(f"{name}: {runs[name][-1]['seconds']:.2f} s", flush=True)
        counts = {n: pools[n].submit(worker.count_tflop, setup, n) for n in methods if count}
        results: Results = {name: {"tflop": job.result()} for name, job in counts.items()}
    reference = runs["baseline"][0]["latent"] if "baseline" in runs else None
    for name, own in runs.items():
        results[name] = _times([run["seconds"] for run in own]) | results.get(name, {})
        results[name]["peak_gib"] = max(run["peak_gib"] for run in own)
        if reference is not None and name.startswith("published"):
            error = (own[-1]["latent"] - reference).norm() / reference.norm()
            results[name]["error_to_baseline"] = float(error)
    return results


def time_in_host(setup: Setup, methods: list[str], repeats: int) -> Results:
    flags = ["--cpu", "--fp32-unet"] if setup.device == "cpu" else ["--bf16-unet"]
    presets = [name for name in methods if name != "baseline" and not name.endswith("_lean")]
    with running_host(flags) as host:
        times = host.call(
            "benchmarks.timing.in_host:time_presets",
            weights=setup.weights,
            unet=dict(worker.empty_unet(setup).config),
            side=setup.side,
            cases={preset: setup.case_for(preset) for preset in presets},
            runs=1 + repeats,
        )
    return {preset: _times(seconds) for preset, seconds in times.items()}


def _own_process() -> ProcessPoolExecutor:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([worker.__name__])  # so that diffusers is imported only once
    return ProcessPoolExecutor(1, context)


def _times(seconds: list[float]) -> dict[str, Any]:
    return {
        "seconds": statistics.median(seconds[1:] or seconds),
        "first_seconds": seconds[0],
        "warm_runs": len(seconds) - 1,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--small", action="store_true", help="a narrow UNet: under a minute")
    parser.add_argument("--comfyui", action="store_true", help="also in the host's queue")
    parser.add_argument("--device")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:3])
    parser.add_argument("--repeats", type=int, default=1, help="warm runs; 0 keeps only the first")
    parser.add_argument("--no-count", action="store_true", help="skip the TFLOP, a minute's work")
    parser.add_argument("--iterations", type=int, default=5, help="of the recipe and of published")
    parsed = parser.parse_args()
    device = choose_device(parsed.device)
    with tempfile.TemporaryDirectory() as scratch:
        weights = str(Path(scratch, "unet.safetensors"))
        setup = Setup(parsed.small, str(device), weights, parsed.iterations)
        with _own_process() as pool:  # a process inherits its parent's peak of memory
            pool.submit(worker.write_weights, setup).result()
        results = time_on_diffusers(setup, parsed.methods, parsed.repeats, not parsed.no_count)
        hosted = time_in_host(setup, parsed.methods, parsed.repeats) if parsed.comfyui else {}
    about = asdict(setup) | {
        "weights": "random",
        "side": setup.side,
        "case": setup.case,
        "dtype": str(setup.dtype),
        "hardware": device_name(device),
        "machine": platform.machine(),
        "torch": torch.__version__,
    }
    parsed.json.write_text(json.dumps(results | {"comfyui": hosted, "setup": about}, indent=2))
    for name, row in (results | {f"comfyui {k}": v for k, v in hosted.items()}).items():
        if "baseline" in results:
            row = row | {"speed_up": results["baseline"]["seconds"] / row["seconds"]}
        print(f"{name:18}", "  ".join(f"{key} {value:.3g}" for key, value in row.items()))


if __name__ == "__main__":
    main()
