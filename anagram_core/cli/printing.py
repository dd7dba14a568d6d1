"""`anagram print`."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import AnagramError
from ..files import write_new
from ..printing.settings import PrintSettings
from ..showing.reveal import captions_for
from .arguments import add_options, add_view, chosen_options
from .saved import saved_anagram


def add_to(commands: Any) -> None:
    parser = commands.add_parser("print", help="make a PDF at true size, and an SVG of any cuts")
    parser.set_defaults(run=run)
    parser.add_argument("path", type=Path, help="a picture, or a folder that generate wrote")
    add_view(parser)
    parser.add_argument("--out", type=Path, help="a .pdf (default: print.pdf, beside the picture)")
    add_options(parser, PrintSettings)


def run(parsed: argparse.Namespace) -> None:
    settings = PrintSettings(**chosen_options(parsed, PrintSettings))
    picture, record, views = saved_anagram(parsed.path, parsed.view)
    out = parsed.out or picture.with_name("print.pdf")
    if out.suffix.lower() != ".pdf":
        raise AnagramError(f"{out} is not the name of a PDF. End it in .pdf.")

    from ..printing.sheets import printed
    from ..results import read_pixels

    captions = captions_for(views, (), record.get("prompts", ()))
    print(*write_new(out, printed(read_pixels(picture), views, captions, settings)), sep="\n")
