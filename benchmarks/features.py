"""Time sizes, views and batches through each interface, and the sampler against the stock one.

python -m benchmarks.features --json FILE [--checkpoint SDXL.safetensors [--config FOLDER]]
"""

import argparse
import compileall
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from anagram_core import load_model
from anagram_core.cli import use_huge_pages
from anagram_core.models.card import AUTO
from anagram_core.models.devices import choose_device, device_name
from anagram_core.models.patching import swapped
from anagram_core.models.sources import POCKET
from anagram_core.settings import PRESETS, SIDE

from .host import ROOT, Host, running_host
from .timing import interfaces
from .timing.jobs import jobs_for

_PARTS = ["queue", "stock", "python", "command"]


@contextmanager
def _host(model: Path, flags: list[str]) -> Iterator[Host]:
    with running_host(flags) as host:
        if model.is_file():
            (host.base / "models/checkpoints").mkdir(parents=True, exist_ok=True)
            (host.base / "models/checkpoints" / model.name).symlink_to(model.resolve())
        else:
            host.call("benchmarks.timing.in_host:load_as_pocket", folder=str(model))
        yield host


def _pocket_of_any_size(folder: Path) -> Path:
    """What it draws above its own size is scribble, but takes as long as a picture."""
    card = POCKET.copy(folder) / "anagram-defaults.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | {"side": int(SIDE.high)}))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--checkpoint", type=Path, help="default: the pocket model")
    parser.add_argument("--config", help="as for anagram generate")
    parser.add_argument("--side", type=int, default=512, help="of the smallest picture")
    parser.add_argument("--preset", choices=[AUTO, *PRESETS], default=AUTO)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--jobs", nargs="+", type=int, help="only these, counting from 1")
    parser.add_argument("--repeats", type=int, default=5, help="of each run against the stock one")
    parsed = parser.parse_args()
    use_huge_pages()
    scratch, device = tempfile.TemporaryDirectory(), choose_device(None)
    path = parsed.checkpoint or _pocket_of_any_size(Path(scratch.name, "pocket"))
    jobs, name = jobs_for(parsed.side, parsed.preset), parsed.checkpoint and path.name
    if parsed.jobs:
        if not all(1 <= number <= len(jobs) for number in parsed.jobs):
            parser.error(f"--jobs takes numbers from 1 to {len(jobs)}")
        jobs = [jobs[number - 1] for number in parsed.jobs]
    results: dict[str, Any] = {"hardware": device_name(device)}

    def keep(key: str, value: Any) -> None:
        results[key] = value
        parsed.json.write_text(json.dumps(results, indent=2))
        print(key, json.dumps(value, indent=2), flush=True)

    for folder in "anagram_core", "nodes":  # as they are after a user's first start
        compileall.compile_dir(ROOT / folder, quiet=1)
    # The host at its best: a CPU's default attention is slow, and varies by a third.
    flags = ["--use-pytorch-cross-attention", *["--cpu"] * (device.type == "cpu")]
    if "queue" in parsed.only:
        with swapped([(os.environ, "PYTHONPROFILEIMPORTTIME", "1")]), _host(path, flags) as host:
            keep("pack import", interfaces.import_seconds(host))
            keep("queue", interfaces.time_queue(host, name, jobs))
    if "stock" in parsed.only:
        with _host(path, flags) as host:
            keep("stock", interfaces.time_against_stock(host, name, jobs[0], parsed.repeats))
    model = str(path)
    if "python" in parsed.only:
        loaded = load_model(model, config=parsed.config)
        keep("python", interfaces.time_python(loaded, jobs))
        keep("options", interfaces.time_options(loaded, jobs[0]))
        keep("UNet's work", interfaces.unet_work(loaded, jobs))
        del loaded  # the command needs the memory
    if "command" in parsed.only:
        config = ["--config", parsed.config] if parsed.config else []
        keep("command", interfaces.time_command(["--model", model, *config], jobs))


if __name__ == "__main__":
    main()
