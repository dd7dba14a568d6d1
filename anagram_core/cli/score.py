"""`anagram score`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import AnagramError
from ..keywords import check_prompt
from ..records import pictures_in, record_of
from ..request import views_for
from ..sources import JUDGE, locate_judge
from .arguments import add_device, add_view


def add_to(commands: Any) -> None:
    parser = commands.add_parser("score", help="measure an anagram with a CLIP or SigLIP judge")
    parser.set_defaults(run=run)
    parser.add_argument("path", type=Path, help="a picture, or a folder that generate wrote")
    parser.add_argument(
        "prompts", nargs="*", metavar="PROMPT", help="default: those saved with the picture"
    )
    add_view(parser)
    parser.add_argument(
        "--judge",
        default=JUDGE,
        help=f"a hub name, a folder or pocket (default: {JUDGE}; "
        "papers use openai/clip-vit-base-patch32)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_device(parser)


def run(parsed: argparse.Namespace) -> None:
    locate_judge(parsed.judge)
    jobs = []
    for path in pictures_in(parsed.path):
        record = record_of(path)
        prompts = parsed.prompts or record.get("prompts")
        if not prompts:
            raise AnagramError(f"{path} does not say what it shows. Give its prompts, and --view.")
        for prompt in prompts:
            check_prompt(prompt)
        views = views_for(len(prompts), parsed.view or record.get("views", ()))
        jobs.append((path, prompts, views, record.get("side_by_side")))

    from ..judge import Judge
    from ..results import read_pixels
    from ..runtime.devices import choose_device

    judge = Judge(parsed.judge, choose_device(parsed.device))
    results = []
    for path, prompts, views, apart in jobs:
        ((scores, _),) = judge.score(read_pixels(path)[None] / 255, views, prompts)
        results.append({"picture": str(path), **asdict(scores), "side_by_side": apart})
        if not parsed.json:
            print(f"{path}: {scores}" + ("" if apart is None else f", side by side {apart:.2f}"))
    if parsed.json:
        print(json.dumps(results, indent=2))
