"""Arguments that several commands share."""

import argparse
import re
from typing import Any

from ..options import Option, options_of
from ..settings import Optimizer, Settings
from ..views import VIEWS

_OPTIONS = dict(options_of(Settings)) | dict(options_of(Optimizer))


def add_view(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--view",
        action="append",
        default=[],
        help=f"once for each prompt after the first: {', '.join(VIEWS)}, "
        "or uv_map:file=PICTURE. Settings follow a colon, and + joins steps, as in "
        "jigsaw:across=8,seed=7+negate "
        "(default: flip_vertical, or quarter turns for more than two prompts)",
    )


def add_model(parser: argparse.ArgumentParser, default: str | None = "pocket") -> None:
    parser.add_argument(
        "--model",
        default=default,
        help="pocket (the default), a hub name such as stabilityai/sdxl-turbo, "
        "a diffusers folder, or a .safetensors checkpoint",
    )
    parser.add_argument(
        "--config", help="for a checkpoint, offline: the folder of a pipeline of the same kind"
    )
    parser.add_argument(
        "--size", type=_size, help="512, or 768x512 (default: the model's own, up to 512)"
    )
    add_device(parser)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cuda, mps or cpu (default: the fastest there is)")


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("changes to the preset")
    for name, option in _OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", help=option.help, **kind_of(option))


def changed_settings(parsed: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _OPTIONS if (value := getattr(parsed, name)) is not None}


def add_options(parser: argparse.ArgumentParser, settings: type) -> None:
    for name, option in options_of(settings):
        flag, about = f"--{name.replace('_', '-')}", f"{option.help} (default: {option.default})"
        parser.add_argument(flag, default=option.default, help=about, **kind_of(option))


def chosen_options(parsed: argparse.Namespace, settings: type) -> dict[str, Any]:
    return {name: getattr(parsed, name) for name, _ in options_of(settings)}


def kind_of(option: Option) -> dict[str, Any]:
    if option.choices:
        return {"choices": option.choices}
    if isinstance(option.default, bool):
        return {"action": argparse.BooleanOptionalAction}
    return {"type": type(option.default), "metavar": "N"}


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512 or 768x512")
    return int(sides[1]), int(sides[2] or sides[1])
