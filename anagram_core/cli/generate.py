"""`anagram generate`."""

import argparse
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

lazy from tqdm import tqdm

from ..api.recipes import read_recipe
from ..api.request import Request, views_for
from ..errors import AnagramError
from ..models.card import AUTO, ModelCard
from ..models.devices import choose_device
from ..models.sources import JUDGE, is_at_hand, locate
from ..settings import (
    BEST_OF,
    COUNT,
    PRESETS,
    SCALE,
    SEED,
    STRENGTH,
    UPSCALE_DENOISE,
    WEIGHT,
)
from .arguments import (
    Once,
    add_model,
    add_settings,
    add_view,
    changed_settings,
    kind_of,
    load_chosen_model,
)
lazy from ..api.generating import fulfil
lazy from ..api.results import Anagram
lazy from .saving import save_all, save_one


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
    add("--upscale-denoise", help=UPSCALE_DENOISE.help, **kind_of(UPSCALE_DENOISE))
    add("--judge", help=f"who picks (default: the pocket model's own, and for others {JUDGE})")
    add("--out", type=Path, default=Path("out"), help="a folder (default: out)")
    add("--preset", choices=[AUTO, *PRESETS], help="default: the model's own")
    add_model(parser, default=None)
    _add_pictures(parser.add_argument_group("your own pictures"))
    add_settings(parser)


def _add_pictures(group: Any) -> None:
    def add_file(flag: str, help: str, **options: str) -> None:
        group.add_argument(flag, action=Once, type=Path, metavar="PICTURE", help=help, **options)

    add_file("--picture", "one view follows it; that view's prompt should describe it")
    group.add_argument("--picture-view", type=int, metavar="N", help="which view (default: 1)")
    group.add_argument("--strength", help=STRENGTH.help, **kind_of(STRENGTH))
    add_file("--start", "start from it, with --denoise (default: 0.6, or 1 with a mask)")
    add_file("--mask", "white where --start is repainted, and black where it is kept")
    add_file("--from", "make an anagram.png again; other options change it", dest="recipe")


def run(parsed: argparse.Namespace) -> None:
    values = {field.name: getattr(parsed, field.name, None) for field in fields(Request)}
    asked: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if value not in (None, [])
    }
    given, changes, preset, dtypes = set(asked), changed_settings(parsed), None, {}
    if parsed.recipe:
        recipe = read_recipe(parsed.recipe, asked, parsed.model)
        if not parsed.model and not is_at_hand(recipe.model):
            raise AnagramError(
                f"{parsed.recipe} was made with {recipe.model!r}. Give that as --model."
            )
        views = len(recipe.fields["views"])
        if parsed.prompts and len(parsed.prompts) != views and not parsed.view:
            raise AnagramError(
                f"{parsed.recipe} has {views} views. Give as many prompts, or --view for each "
                "prompt after the first."
            )
        # Another preset replaces the recorded settings, but denoise belongs to no preset.
        kept = {
            key: v for key, v in recipe.changes.items() if key == "denoise" or not parsed.preset
        }
        changes, preset = kept | changes, None if parsed.preset else recipe.settings
        asked, dtypes = recipe.fields | asked, recipe.dtypes
        parsed.model = recipe.model
    parsed.model = parsed.model or "pocket"
    asked["views"] = views_for(len(asked.get("prompts", ())), parsed.view or asked.get("views", ()))
    request, card = Request(**asked), ModelCard.read(locate(parsed.model))
    request.refuse_idle(given)
    preset = preset or card.settings(parsed.preset or AUTO)
    settings = request.settings_on(card, parsed.judge, preset, changes)
    request.check_drawable(card, settings, given)
    device = choose_device(parsed.device)
    parsed.dtype = parsed.dtype or dtypes.get(device.type)

    def batches() -> Iterator[list[Anagram]]:
        model = load_chosen_model(parsed, device)
        with tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:

            def report(done: int, total: int, _: object) -> None:
                bar.update(round(100 * done / total) - bar.n)

            yield from fulfil(request, model, settings, parsed.judge, report)

    folder = (save_one if request.count == 1 else save_all)(batches(), parsed.out)
    print(f"Saved in {folder}. The views are side by side in {folder / 'sheet.png'}.")
