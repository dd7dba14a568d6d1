"""`anagram animate`, `anagram print` and `anagram score`: the commands that read saved pictures."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

lazy from tqdm import tqdm

from ..api.records import Record, latest_picture, pictures_in, record_of, views_of
from ..api.request import views_for
from ..errors import AnagramError
from ..io.files import make_folder, write_new
from ..io.images import read_image, read_pixels
from ..models.devices import choose_device
from ..models.sources import JUDGE, locate_judge
from ..render.animation import Animation, Reveal
from ..render.lettering import captions_for
from ..render.movies import FORMATS, encoded
from ..render.printing import PrintSettings, printed
from ..s2co.keywords import check_prompt
from ..views import View, check_views
from .arguments import add_device, add_options, add_view, chosen_options
lazy from ..scoring.judge import Judge


def add_to(commands: Any) -> None:
    _add_animate(commands)
    _add_print(commands)
    _add_score(commands)


def _add_picture(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a picture, or generate's folder for its latest")
    parser.add_argument(
        "prompts", nargs="*", metavar="CAPTION", help="default: the prompts saved with the picture"
    )
    add_view(parser)


def _add_animate(commands: Any) -> None:
    parser = commands.add_parser("animate", help="make a looping reveal: GIF, WebP or MP4")
    parser.set_defaults(run=_animate)
    _add_picture(parser)
    parser.add_argument(
        "--out", type=Path, help="a .gif, .webp or .mp4 (default: reveal.gif, beside the picture)"
    )
    add_options(parser, Reveal)


def _animate(parsed: argparse.Namespace) -> None:
    reveal = Reveal(**chosen_options(parsed, Reveal))
    picture, record, views = _saved_anagram(parsed.path, parsed.view)
    captions = captions_for(views, parsed.prompts, record.get("prompts", ()))
    out = parsed.out or picture.with_name("reveal.gif")
    if (format := out.suffix[1:].lower()) not in FORMATS:
        raise AnagramError(f"{out} names no format. End it in one of: .{', .'.join(FORMATS)}.")

    image = read_image(picture)
    animation = Animation(image.size, views, captions, reveal)
    make_folder(out.parent)
    frames = tqdm(animation.frames(image), total=len(animation), leave=False, disable=None)
    print(*write_new(out, {out.suffix: encoded(list(frames), reveal.fps, format)}))


def _add_print(commands: Any) -> None:
    parser = commands.add_parser("print", help="make a PDF at true size, and an SVG of any cuts")
    parser.set_defaults(run=_print)
    _add_picture(parser)
    parser.add_argument("--out", type=Path, help="a .pdf (default: print.pdf, beside the picture)")
    add_options(parser, PrintSettings)


def _print(parsed: argparse.Namespace) -> None:
    settings = PrintSettings(**chosen_options(parsed, PrintSettings))
    picture, record, views = _saved_anagram(parsed.path, parsed.view)
    out = parsed.out or picture.with_name("print.pdf")
    if out.suffix.lower() != ".pdf":
        raise AnagramError(f"{out} is not the name of a PDF. End it in .pdf.")

    captions = captions_for(views, parsed.prompts, record.get("prompts", ()))
    print(*write_new(out, printed(read_image(picture), views, captions, settings)), sep="\n")


def _add_score(commands: Any) -> None:
    parser = commands.add_parser("score", help="measure an anagram with a CLIP or SigLIP judge")
    parser.set_defaults(run=_score)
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


def _score(parsed: argparse.Namespace) -> None:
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

    judge = Judge(parsed.judge, choose_device(parsed.device))
    results = []
    for path, prompts, views, apart in jobs:
        ((scores, _),) = judge.score(read_pixels(path)[None] / 255, views, prompts)
        results.append({"picture": str(path), **asdict(scores), "side_by_side": apart})
        if not parsed.json:
            print(f"{path}: {scores}" + ("" if apart is None else f", side by side {apart:.2f}"))
    if parsed.json:
        print(json.dumps(results, indent=2))


def _saved_anagram(path: Path, given: Sequence[str]) -> tuple[Path, Record, tuple[View, ...]]:
    """One picture, its record, and its views: upright and those `given`, or else the record's."""
    picture = latest_picture(path)
    record = record_of(picture)
    if not given and not record:
        raise AnagramError(f"{picture} does not say what its views are. Give them with --view.")
    views = views_of(record) if not given else (View(), *map(View.parse, given))
    if given and View() in views[1:]:
        views = views[1:]
    check_views(views)
    return picture, record, views
