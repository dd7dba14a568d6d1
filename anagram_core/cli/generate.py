"""`anagram generate`."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..card import AUTO, ModelCard
from ..errors import AnagramError
from ..files import reserved_folder, unused_folder
from ..recipes import read_recipe
from ..request import Request, views_for
from ..settings import BEST_OF, COUNT, PRESETS, SEED, STRENGTH, WEIGHT, Settings
from ..sources import JUDGE, is_at_hand, locate
from ..upscaling import DENOISE, SCALE
from .arguments import add_model, add_settings, add_view, changed_settings, kind_of

_ON_THE_SHEET = 64


def add_to(commands: Any) -> None:
    parser = commands.add_parser("generate", help="make an anagram")
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("prompts", nargs="*", metavar="PROMPT", help="what each view shows")
    add_view(parser)
    add(
        "--keywords",
        action="append",
        help="once for each prompt: its subject's words, separated by commas (default: all words)",
    )
    add(
        "--negative",
        action="append",
        dest="negatives",
        metavar="PROMPT",
        help="what no view should show; or once for each prompt, what that view should not",
    )
    each_weight = f"once for each prompt. {WEIGHT.help}"
    add("--weight", action="append", dest="weights", help=each_weight, **kind_of(WEIGHT))
    for name, option in {
        "seed": SEED,
        "count": COUNT,
        "best-of": BEST_OF,
        "upscale": SCALE,
    }.items():
        add(f"--{name}", help=option.help, **kind_of(option))
    add("--upscale-denoise", help=DENOISE.help, **kind_of(DENOISE))
    add("--judge", help=f"who picks (default: the pocket model's own, and for others {JUDGE})")
    add("--out", type=Path, default=Path("out"), help="a folder (default: out)")
    add("--preset", choices=[AUTO, *PRESETS], help="default: the model's own")
    add_model(parser, default=None)
    _add_pictures(parser.add_argument_group("your own pictures"))
    add_settings(parser)


def _add_pictures(group: Any) -> None:
    def add_file(flag: str, help: str, **options: str) -> None:
        group.add_argument(flag, type=Path, metavar="PICTURE", help=help, **options)

    add_file("--picture", "hold one view to it; that view's prompt should describe it")
    group.add_argument("--picture-view", type=int, metavar="N", help="which view (default: 1)")
    group.add_argument("--strength", help=STRENGTH.help, **kind_of(STRENGTH))
    add_file("--start", "start from it, with --denoise (default: 0.6, or 1 with a mask)")
    add_file("--mask", "white where --start is painted anew, and black where it is kept")
    add_file("--from", "make an anagram.png again; other options change it", dest="recipe")


def run(parsed: argparse.Namespace) -> None:
    values = {field.name: getattr(parsed, field.name, None) for field in fields(Request)}
    asked: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if value not in (None, [])
    }
    preset: str | Settings = parsed.preset or AUTO
    if parsed.recipe:
        recorded, settings, model = read_recipe(parsed.recipe, asked)
        if not parsed.model and not is_at_hand(model):
            raise AnagramError(f"{parsed.recipe} was made with {model!r}. Give that as --model.")
        if "prompts" in asked:
            del recorded["keywords"]
        asked, preset = recorded | asked, parsed.preset or settings
        parsed.model = parsed.model or model
    parsed.model = parsed.model or "pocket"
    asked["views"] = views_for(len(asked.get("prompts", ())), parsed.view or asked.get("views", ()))
    request, card = Request(**asked), ModelCard.read(locate(parsed.model))
    settings = request.settings_on(card, parsed.judge, preset, changed_settings(parsed))
    if request.count == 1:  # its one save reserves the folder
        _make(request, settings, parsed, unused_folder(parsed.out))
    else:
        with reserved_folder(parsed.out) as folder:
            _make(request, settings, parsed, folder)


def _make(request: Request, settings: Settings, parsed: argparse.Namespace, folder: Path) -> None:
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
            if request.count > 1:
                anagram.save(folder / f"seed-{anagram.record['seed']}")
            else:
                folder = anagram.save(folder)
            if len(shown) < _ON_THE_SHEET:
                shown.append(anagram)
    if request.count > 1:
        save_image(sheet(shown), folder / "sheet.png")
    print(f"Saved in {folder}. The views are side by side in {folder / 'sheet.png'}.")
