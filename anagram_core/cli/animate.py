"""`anagram animate`."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import AnagramError
from ..files import make_folder, write_new
from ..showing.reveal import FORMATS, Reveal, captions_for
from .arguments import add_options, add_view, chosen_options
from .saved import saved_anagram


def add_to(commands: Any) -> None:
    parser = commands.add_parser("animate", help="make a looping reveal: GIF, WebP or MP4")
    parser.set_defaults(run=run)
    parser.add_argument("path", type=Path, help="a picture, or a folder that generate wrote")
    parser.add_argument(
        "prompts", nargs="*", metavar="CAPTION", help="default: the prompts saved with the picture"
    )
    add_view(parser)
    parser.add_argument(
        "--out", type=Path, help="a .gif, .webp or .mp4 (default: reveal.gif, beside the picture)"
    )
    add_options(parser, Reveal)


def run(parsed: argparse.Namespace) -> None:
    reveal = Reveal(**chosen_options(parsed, Reveal))
    picture, record, views = saved_anagram(parsed.path, parsed.view)
    captions = captions_for(views, parsed.prompts, record.get("prompts", ()))
    out = parsed.out or picture.with_name("reveal.gif")
    if (format := out.suffix[1:].lower()) not in FORMATS:
        raise AnagramError(f"{out} names no format. End it in one of: .{', .'.join(FORMATS)}.")

    from tqdm import tqdm

    from ..results import read_pixels
    from ..showing.animation import Animation
    from ..showing.movies import encoded

    pixels = read_pixels(picture)
    animation = Animation((pixels.shape[2], pixels.shape[1]), views, captions, reveal)
    make_folder(out.parent)
    frames = tqdm(animation.frames(pixels), total=len(animation), leave=False, disable=None)
    print(*write_new(out, {out.suffix: encoded(list(frames), reveal.fps, format)}))
