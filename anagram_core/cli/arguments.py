"""Arguments that several commands share."""

import argparse
import re
from itertools import chain
from typing import Any

lazy import diffusers
lazy import torch
lazy import transformers

from ..errors import AnagramError
from ..models.devices import DTYPES
from ..models.sources import locate
from ..options import Option, options_of
from ..settings import Optimizer, Settings
from ..views import VIEWS
lazy from ..models.loading import Model, load_model


class Once(argparse.Action):
    """For an option that looks as if it could be repeated, where argparse would keep the last."""

    def __call__(self, parser: Any, parsed: Any, value: Any, flag: str | None = None) -> None:
        if getattr(parsed, self.dest) is not None:
            raise AnagramError(f"{flag} takes one picture, but is given twice. Leave one out.")
        setattr(parsed, self.dest, value)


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
    parser.add_argument(
        "--dtype",
        choices=DTYPES,
        help="the model's precision (default: fp16 on a GPU; on a CPU, bf16 for a large model if "
        "the CPU has instructions for it, and else fp32)",
    )


def load_chosen_model(parsed: argparse.Namespace, device: torch.device) -> Model:
    if locate(parsed.model):  # only a download is worth a progress bar
        diffusers.utils.logging.disable_progress_bar()
        transformers.utils.logging.disable_progress_bar()
    return load_model(parsed.model, device, parsed.config, parsed.dtype)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cuda, mps or cpu (default: the fastest that works)")


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("changes to the preset")
    for name, option in chain(options_of(Settings), options_of(Optimizer)):
        group.add_argument(f"--{name.replace('_', '-')}", help=option.help, **kind_of(option))


def changed_settings(parsed: argparse.Namespace) -> dict[str, Any]:
    values = chosen_options(parsed, Settings) | chosen_options(parsed, Optimizer)
    return {name: value for name, value in values.items() if value is not None}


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
