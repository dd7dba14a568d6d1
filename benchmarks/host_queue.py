"""Time a checkpoint's pictures in ComfyUI's queue on a GPU, from the first one on.

python -m benchmarks.host_queue CHECKPOINT.safetensors [--gib 8] [--size 512]
"""

import argparse
from functools import partial
from pathlib import Path

import torch

from anagram_core.settings import PRESETS

from .host import running_host
from .timing.interfaces import timed
from .timing.jobs import Job, anagram_graph, with_decode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--gib", type=float, help="take up the card's memory, but for so much")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--preset", choices=PRESETS, default="fast")
    parser.add_argument("--view", default="flip_vertical")
    parser.add_argument("--jobs", type=int, default=6)
    parsed = parser.parse_args()
    # Dynamic VRAM goes round torch's allocator, so a cap on that would not hold it.
    spare = torch.cuda.mem_get_info()[0] - parsed.gib * 2**30 if parsed.gib else 0
    _ballast = torch.empty(int(spare), dtype=torch.uint8, device="cuda")
    job = Job(parsed.size, parsed.size, parsed.preset, second=parsed.view)
    with running_host(["--bf16-unet"]) as host:  # random weights overflow in fp16
        link = host.base / "models" / "checkpoints" / parsed.checkpoint.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(parsed.checkpoint.resolve())
        for seed in range(parsed.jobs):
            graph = anagram_graph(link.name, job, seed)
            sampling = timed(partial(host.run, graph))
            weights = host.call("benchmarks.timing.in_host:share_on_card", beside=graph)
            decoding = timed(partial(host.run, with_decode(graph)))  # the latent is cached
            print(f"{sampling:.2f} s, decoding {decoding:.2f} s, {weights:.0%} of the UNet loaded")


if __name__ == "__main__":
    main()
