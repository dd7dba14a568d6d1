"""Time sizes, views and batches through each interface, and the sampler against the stock one.

python -m benchmarks.features --json FILE [--checkpoint SDXL.safetensors [--config FOLDER]]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from anagram_core import generate, load_model
from anagram_core.runtime.devices import choose_device, device_name

from .host import Host, running_host
from .timing.jobs import Job, anagram_graph, stock_graph, with_decode

Times = dict[str, dict[str, float]]
_KINDS = "patch_permute", "jigsaw", "cylinder_mirror", "hybrid_distance"
_seeds = count(1)  # a new seed each time, so that the host's cache answers no run


def jobs_for(side: int) -> list[Job]:
    sizes = [Job(side, side), Job(side * 3 // 2, side), Job(2 * side, 2 * side)]
    changes: list[dict[str, Any]] = [{"views": 3}, {"views": 4}, {"batch": 8}, {"upscale": 2}]
    changes += [{"second": kind} for kind in _KINDS]
    return [*sizes, *(Job(side, side, **change) for change in changes)]


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def time_queue(host: Host, checkpoint: str | None, jobs: list[Job]) -> Times:
    times: Times = {}
    host.run(with_decode(anagram_graph(checkpoint, jobs[0], next(_seeds))))
    for job in jobs:
        graph = anagram_graph(checkpoint, job, next(_seeds))
        sampling = timed(partial(host.run, graph))
        decoding = timed(partial(host.run, with_decode(graph)))  # the latent is cached
        times[str(job)] = {"sampler node": sampling, "queue": sampling + decoding}
    return times


def time_against_stock(host: Host, checkpoint: str | None, job: Job) -> dict[str, float]:
    """Guided steps on the same rows: our two views of a picture against its batch of two."""
    graphs = {
        "stock KSampler": partial(stock_graph, checkpoint, job, capture=False),
        "stock KSampler with capture": partial(stock_graph, checkpoint, job, capture=True),
        "Anagram Sampler, average": partial(anagram_graph, checkpoint, job, preset="average"),
    }
    times = {}
    for name, graph in graphs.items():
        seconds = [timed(partial(host.run, graph(next(_seeds)))) for _ in range(6)]
        times[name] = statistics.median(seconds[1:])  # the first one encodes the prompts
    return times


def time_python(model: Any, jobs: list[Job]) -> Times:
    times: Times = {}
    for job in jobs:
        options: dict[str, Any] = {
            "size": (job.width, job.height),
            "count": job.batch,
            "upscale": job.upscale,
        }
        run = partial(generate, job.prompts, job.turns, model=model, **options)
        times[str(job)] = {"Python, first": timed(run), "Python, warm": timed(run)}
    return times


def time_options(model: Any, job: Job) -> dict[str, float]:
    run = partial(generate, job.prompts, model=model)
    with tempfile.TemporaryDirectory() as out:
        picture = run()[0].save(out) / "anagram.png"
        options: dict[str, Any] = {"route": "pixels", "picture": picture, "start": picture}
        return {name: timed(partial(run, **{name: value})) for name, value in options.items()}


def time_command(model_arguments: list[str], job: Job) -> dict[str, float]:
    def anagram(*arguments: str) -> float:
        command = [sys.executable, "-m", "anagram_core", *arguments]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))

    with tempfile.TemporaryDirectory() as out:
        arguments = [*job.prompts, *model_arguments, "--out", out]
        times = {"--help": anagram("--help"), "generate": anagram("generate", *arguments)}
        return times | {command: anagram(command, out) for command in ("animate", "print")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--checkpoint", type=Path, help="default: the pocket model")
    parser.add_argument("--config", help="as for anagram generate")
    parsed = parser.parse_args()
    path, device = parsed.checkpoint, choose_device(None)
    jobs, name = jobs_for(512 if path else 128), path and path.name
    results: dict[str, Any] = {"hardware": device_name(device)}

    def keep(key: str, value: Any) -> None:
        results[key] = value
        parsed.json.write_text(json.dumps(results, indent=2))
        print(key, json.dumps(value, indent=2), flush=True)

    with running_host(["--cpu"] * (device.type == "cpu")) as host:
        if path:
            (host.base / "models/checkpoints").mkdir(parents=True, exist_ok=True)
            (host.base / "models/checkpoints" / path.name).symlink_to(path.resolve())
        keep("queue", time_queue(host, name, jobs))
        keep("against stock", time_against_stock(host, name, jobs[0]))
        keep("pack import", [line for line in host.log.splitlines() if line.endswith("/anagram")])
    model = str(path or "pocket")
    loaded = load_model(model, config=parsed.config)
    keep("python", time_python(loaded, jobs))
    keep("options", time_options(loaded, jobs[0]))
    del loaded  # the command needs the memory
    config = ["--config", parsed.config] if parsed.config else []
    keep("command line", time_command(["--model", model, *config], jobs[0]))


if __name__ == "__main__":
    main()
