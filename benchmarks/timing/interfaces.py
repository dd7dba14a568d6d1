"""The features benchmark's jobs, timed through each interface."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from anagram_core import generate
from anagram_core.models.unet import UNetDenoiser
from anagram_core.views import PIXELS_PER_CELL

from ..host import Host
from .jobs import Job, anagram_graph, stock_graph, with_decode

Times = dict[str, float]
_seeds = count(1)  # a new seed each time, so that the host's cache answers no run


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def import_seconds(host: Host) -> float:
    """From Python's own profile in the log, as the host rounds its figure to a tenth."""
    (microseconds,) = re.findall(r"(\d+) \| +\S*custom_nodes.anagram\.nodes$", host.log, re.M)
    return int(microseconds) / 1e6


def time_queue(host: Host, checkpoint: str | None, jobs: list[Job]) -> dict[str, Times]:
    times = {}
    host.run(with_decode(anagram_graph(checkpoint, jobs[0], next(_seeds))))
    for job in jobs:
        graph = anagram_graph(checkpoint, job, next(_seeds))
        sampling = timed(partial(host.run, graph))
        decoding = timed(partial(host.run, with_decode(graph)))  # the latent is cached
        times[str(job)] = {"sampler node": sampling, "queue": sampling + decoding}
    return times


def time_against_stock(
    host: Host, checkpoint: str | None, job: Job, repeats: int
) -> dict[str, dict[str, Any]]:
    """Guided steps on the same rows: our two views of a picture against its batch of two.

    A machine's speed drifts, so each run is compared with the stock run of its own turn.
    """
    graphs = {
        "stock KSampler": partial(stock_graph, checkpoint, job, capture=False),
        "stock KSampler with capture": partial(stock_graph, checkpoint, job, capture=True),
        "Anagram Sampler, average": partial(
            anagram_graph, checkpoint, replace(job, preset="average")
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in graphs}
    # They take turns. The host would forget a graph's prompts when it runs another, so each graph
    # carries the others' nodes, idle.
    idle = {key: node for graph in graphs.values() for key, node in graph(0).items()}
    for _ in range(1 + repeats):
        for name, graph in graphs.items():
            seconds[name].append(timed(partial(host.run, idle | graph(next(_seeds)))))
    stock, *_ = warm = np.array([own[1:] for own in seconds.values()])
    return {
        name: {
            "seconds": np.median(own),
            "quartiles of its ratio to stock": np.percentile(own / stock, [25, 50, 75]).tolist(),
        }
        for name, own in zip(graphs, warm, strict=True)
    }


def time_python(model: Any, jobs: list[Job]) -> Times:
    _generate(model, jobs[0])
    return {str(job): timed(partial(_generate, model, job)) for job in jobs}


def time_options(model: Any, job: Job) -> Times:
    run = partial(_generate, model, job)
    with tempfile.TemporaryDirectory() as out:
        picture = run()[0].save(out) / "anagram.png"
        options: dict[str, Any] = {"route": "pixels", "picture": picture, "start": picture}
        return {name: timed(partial(run, **{name: value})) for name, value in options.items()}


def time_command(model_arguments: list[str], jobs: list[Job]) -> Times:
    def anagram(*arguments: str) -> float:
        command = [sys.executable, "-m", "anagram_core", *arguments]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))

    with tempfile.TemporaryDirectory() as out:
        times = {"--help": anagram("--help")}
        for at, job in enumerate(jobs):
            arguments = [*job.prompts, *model_arguments, "--out", f"{out}/{at}"]
            arguments += [f"--view={turn}" for turn in job.turns]
            arguments += [f"--size={job.width}x{job.height}", f"--preset={job.preset}"]
            arguments += [f"--count={job.batch}", f"--upscale={job.upscale}"]
            times[str(job)] = anagram("generate", *arguments)
        return times | {command: anagram(command, f"{out}/0") for command in ("animate", "print")}


def unet_work(model: Any, jobs: list[Job]) -> dict[str, Times]:
    """The UNet's arithmetic for each job, as a multiple of the first's, for each kind of pass."""
    with torch.device("meta"):  # nothing is computed there, and attention is written out
        unet = model.denoiser.unet.from_config(model.denoiser.unet.config)
    denoiser = UNetDenoiser(unet, model.pipeline.scheduler.config)
    text = model.encode("a duck").map(lambda tensor: tensor.to("meta"))

    @cache
    def a_row(width: int, height: int, gradient: bool) -> int:
        shape = 1, 1, denoiser.latent_channels, height // PIXELS_PER_CELL, width // PIXELS_PER_CELL
        latent = torch.zeros(shape, device="meta", requires_grad=gradient)
        with FlopCounterMode(display=False) as flops:
            (prediction,) = denoiser.denoise(latent, 1.0, replace(text))
            if gradient:
                prediction.denoised.sum().backward()
        return flops.get_total_flops()

    def work(job: Job, gradient: bool) -> int:
        return job.views * job.batch * a_row(job.width, job.height, gradient)

    kinds = {"forward": False, "with gradient": True}
    return {
        str(job): {name: work(job, kind) / work(jobs[0], kind) for name, kind in kinds.items()}
        for job in jobs
        if job.upscale == 1
    }


def _generate(model: Any, job: Job, **options: Any) -> Any:
    options |= {"size": (job.width, job.height), "count": job.batch, "upscale": job.upscale}
    return generate(job.prompts, job.turns, model=model, preset=job.preset, **options)
