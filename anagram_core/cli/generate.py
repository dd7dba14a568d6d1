"""`anagram generate`."""

import argparse
from pathlib import Path
from typing import Any

from ..card import AUTO, ModelCard
from ..files import unused_folder
from ..request import Request, views_for
from ..settings import BEST_OF, COUNT, PRESETS, SEED, Settings
from ..sources import JUDGE, locate
from .arguments import add_model, add_settings, add_view, changed_settings

_ON_THE_SHEET = 64


def add_to(commands: Any) -> None:
    parser = commands.add_parser("generate", help="make an anagram")
    parser.set_defaults(run=run)
    parser.add_argument("prompts", nargs="+", metavar="PROMPT", help="what each view shows")
    add_view(parser)
    parser.add_argument(
        "--keywords",
        action="append",
        default=[],
        help="once for each prompt: its subject's words, separated by commas (default: all words)",
    )
    parser.add_argument("--negative", help="what no view should show")
    parser.add_argument("--seed", type=int, default=SEED.default, help=SEED.help)
    parser.add_argument("--count", type=int, default=COUNT.default, help=COUNT.help)
    parser.add_argument("--best-of", type=int, default=BEST_OF.default, help=BEST_OF.help)
    parser.add_argument(
        "--judge", help=f"who picks (default: the pocket model's own, and for others {JUDGE})"
    )
    parser.add_argument("--out", type=Path, default=Path("out"), help="a folder (default: out)")
    parser.add_argument(
        "--preset", choices=[AUTO, *PRESETS], default=AUTO, help="default: the model's own"
    )
    add_model(parser)
    add_settings(parser)


def run(parsed: argparse.Namespace) -> None:
    request = Request(
        tuple(parsed.prompts),
        views_for(len(parsed.prompts), parsed.view),
        tuple(parsed.keywords),
        parsed.negative,
        parsed.size,
        parsed.seed,
        parsed.count,
        parsed.best_of,
    )
    card = ModelCard.read(locate(parsed.model))
    settings = request.settings_on(card, parsed.judge, parsed.preset, changed_settings(parsed))
    _make(request, settings, parsed)


def _make(request: Request, settings: Settings, parsed: argparse.Namespace) -> None:
    folder = unused_folder(parsed.out)

    from tqdm import tqdm

    from ..api import fulfil
    from ..backends.model import load_model
    from ..results import Anagram, save_image, sheet

    model = load_model(parsed.model, parsed.device, parsed.config)
    shown: list[Anagram] = []
    with tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:

        def report(share_done: float) -> None:
            bar.update(round(100 * share_done) - bar.n)

        for anagram in fulfil(request, model, settings, parsed.judge, report):
            anagram.save(folder / f"seed-{anagram.record['seed']}" if request.count > 1 else folder)
            if len(shown) < _ON_THE_SHEET:
                shown.append(anagram)
    if request.count > 1:
        save_image(sheet(shown), folder / "sheet.png")
    print(f"Saved in {folder}. The views are side by side in {folder / 'sheet.png'}.")
