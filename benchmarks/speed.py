"""Time the plain recipe and our presets side by side, on SDXL's UNet with random weights.

python -m benchmarks.speed --json FILE [--small] [--comfyui]
"""

import argparse
import json
import multiprocessing
import platform
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from anagram_core.cli import use_huge_pages
from anagram_core.models.devices import DTYPES, choose_device, choose_dtype, device_name

from .host import running_host
from .parity.fixtures import case_inputs
from .timing import worker
from .timing.setup import METHODS, Setup

Runs = dict[str, list[dict[str, Any]]]  # by method: each run's seconds, latent and peak of memory
Results = dict[str, dict[str, Any]]


def time_on_diffusers(
    setup: Setup, methods: list[str], repeats: int, count: bool
) -> Iterator[tuple[Runs, dict[str, float]]]:
    """Give each method a process. After each turn, yield the runs so far and the TFLOP of one."""
    with ExitStack() as stack:
        pools = {name: stack.enter_context(_own_process()) for name in methods}
        with _own_process() as pool:  # a process inherits its parent's peak of memory
            pool.submit(worker.write_weights, setup).result()
        for job in [pool.submit(worker.load, setup, name) for name, pool in pools.items()]:
            job.result()
        runs: Runs = {}
        for name in methods * (1 + repeats):
            runs.setdefault(name, []).append(pools[name].submit(worker.run).result())
            print(f"{name}: {runs[name][-1]['seconds']:.2f} s", flush=True)
            yield runs, {}
        counts = {n: pools[n].submit(worker.count_tflop, setup, n) for n in methods if count}
        yield runs, {name: job.result() for name, job in counts.items()}


def time_in_host(setup: Setup, methods: list[str], repeats: int) -> Runs:
    flags = [f"--{setup.dtype}-unet", "--use-pytorch-cross-attention"]
    flags += ["--cpu"] * (setup.device == "cpu")
    presets = [name for name in methods if name != "baseline" and not name.endswith("_lean")]
    unet = worker.empty_unet(setup)
    with running_host(flags) as host:
        save_file(case_inputs("speed"), host.base / "inputs.safetensors")
        return host.call(
            "benchmarks.timing.in_host:time_presets",
            weights=setup.weights,
            names={name: setup.stored_as(name) for name in unet.state_dict()},
            inputs=str(host.base / "inputs.safetensors"),
            unet=dict(unet.config),
            cases={preset: setup.case_for(preset) for preset in presets},
            runs=1 + repeats,
        )


def summed_up(runs: Runs, baseline: list[dict[str, Any]] | None) -> Results:
    results: Results = {}
    for name, own in runs.items():
        latent = torch.as_tensor(own[-1]["latent"])
        if not latent.isfinite().all():
            raise ArithmeticError(f"The result of {name} is not finite, so its time means nothing.")
        row = {"seconds": _warm(own), "first_seconds": own[0]["seconds"], "warm_runs": len(own) - 1}
        if "peak_gib" in own[0]:
            row["peak_gib"] = max(run["peak_gib"] for run in own)
        if baseline:
            row["speed_up"] = _warm(baseline) / _warm(own)
        if baseline and name.startswith("published"):
            expected = baseline[0]["latent"]
            row["error_to_baseline"] = float((latent - expected).norm() / expected.norm())
        results[name] = row
    return results


def _warm(runs: list[dict[str, Any]]) -> float:
    return statistics.median(run["seconds"] for run in runs[1:] or runs)


def _own_process() -> ProcessPoolExecutor:
    context: Any = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([worker.__name__])  # so that diffusers is imported only once
    return ProcessPoolExecutor(1, context)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--small", action="store_true", help="a narrow UNet: under a minute")
    parser.add_argument("--comfyui", action="store_true", help="also in the host's queue")
    parser.add_argument("--shared", action="store_true", help="reuse weights, so as not to page")
    parser.add_argument("--device")
    parser.add_argument("--dtype", choices=DTYPES, help="of both sides (default: the fastest)")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:3])
    parser.add_argument("--repeats", type=int, default=1, help="warm runs; 0 keeps only the first")
    parser.add_argument("--no-count", action="store_true", help="skip the TFLOP, a minute's work")
    parser.add_argument("--iterations", type=int, default=5, help="of the recipe and of published")
    parsed = parser.parse_args()
    device = choose_device(parsed.device)
    # On these random weights, the recipe's result is not finite in fp16.
    dtype = parsed.dtype or choose_dtype(None, device, large=True).replace("fp16", "bf16")
    use_huge_pages()  # for every method's process, and the host's
    with tempfile.TemporaryDirectory() as scratch:
        weights = str(Path(scratch, "unet.safetensors"))
        setup = Setup(parsed.small, str(device), dtype, weights, parsed.iterations, parsed.shared)
        about = asdict(setup) | {
            "weights": "random",
            "case": setup.case,
            "dtype": str(setup.torch_dtype),
            "hardware": device_name(device),
            "machine": platform.machine(),
            "vector_unit": torch.backends.cpu.get_cpu_capability(),
            "torch": torch.__version__,
        }
        results: Results = {}
        hosted: Results = {}

        def save() -> None:
            parsed.json.write_text(
                json.dumps(results | {"comfyui": hosted, "setup": about}, indent=2)
            )

        turns = time_on_diffusers(setup, parsed.methods, parsed.repeats, not parsed.no_count)
        for runs, counts in turns:
            results |= summed_up(runs, runs.get("baseline"))
            for name, tflop in counts.items():
                results[name]["tflop"] = tflop
            save()  # a turn may take a quarter of an hour
        if parsed.comfyui:
            in_host = time_in_host(setup, parsed.methods, parsed.repeats)
            hosted |= summed_up(in_host, runs.get("baseline"))
            save()
    for name, row in (results | {f"comfyui {k}": v for k, v in hosted.items()}).items():
        print(f"{name:18}", "  ".join(f"{key} {value:.3g}" for key, value in row.items()))


if __name__ == "__main__":
    main()
