"""Queue many small jobs of mixed sizes and views on a real ComfyUI, and watch its memory.

python -m benchmarks.host_soak [--jobs 200]

It fails if the host holds more during the last quarter of the jobs than during the second.
"""

import argparse
import statistics
import sys
import time

import psutil

from tests.host.graphs import (
    POCKET,
    Node,
    Runner,
    decoded,
    empty,
    guided,
    guider,
    in_view,
    prompt,
    sampler,
)

from .host import ROOT, running_host

SIDES, BATCHES = (64, 96, 128, 32, 80), (1, 2, 1)
VIEWS = (
    "flip_vertical",
    "rotate_90",
    "negate",
    "rotate",
    "hybrid_distance",
    "jigsaw",
    "rotate_180",
)
DRIFT_MB = 30  # the allocator's own


def job(number: int) -> Node:
    """The Sampler with its optimizer, or the Guider, by turns."""
    side, batch, view = (each[number % len(each)] for each in (SIDES, BATCHES, VIEWS))
    latent = empty(side, side, batch)
    inputs = {"prompt_2": in_view(prompt("a rabbit"), view), "vae": POCKET[2]}
    if number % 2:
        return decoded(guided(guider(**inputs), latent=latent, seed=number))
    return decoded(sampler(latent=latent, seed=number, preset="fast", optimizer=None, **inputs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    jobs = parser.parse_args().jobs
    with running_host(packs=[ROOT / "tests" / "host" / "pack"]) as host:
        run, process, held = Runner(host), psutil.Process(host.process.pid), []
        started = time.monotonic()
        for queued in [run.queue(job(number)) for number in range(jobs)]:
            host.wait(queued)
            held.append(process.memory_info().rss / 2**20)
        print(f"{jobs} jobs in {time.monotonic() - started:.0f} s")
    quarters = [statistics.median(held[at * jobs // 4 : (at + 1) * jobs // 4]) for at in range(4)]
    print("Median memory in each quarter, MB:", *(f"{quarter:.0f}" for quarter in quarters))
    sys.exit(quarters[3] > quarters[1] + DRIFT_MB)


if __name__ == "__main__":
    main()
