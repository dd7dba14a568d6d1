"""Our socket types, what rides on the host's, and widgets made from the core's options."""

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.io.images import flattened, to_bytes
from ..anagram_core.models.card import ModelCard
from ..anagram_core.options import Option
from ..anagram_core.s2co.attention import resize
from ..anagram_core.s2co.conditioning import selected
from ..anagram_core.views import MAX_VIEWS, View

CATEGORY = "anagram"
ViewSocket = io.Custom("ANAGRAM_VIEW")
OptimizerSocket = io.Custom("ANAGRAM_OPTIMIZER")

HostConditioning = list[Any]  # of [embedding, options]

# Keys in a conditioning's options.
VIEW = "anagram_view"
KEYWORDS = "anagram_keywords"
NAMED = "anagram_named"  # whether the keywords were typed, or are all the words
PROMPT = "anagram_prompt"
WEIGHT = "anagram_weight"
NEGATIVE = "anagram_negative"
PICTURE = "anagram_picture"
EMPTY_PROMPT = "anagram_empty_prompt"
# The attachment of a MODEL that holds its ModelCard.
CARD = "anagram_card"


def card_of(patcher: Any) -> ModelCard:
    return patcher.get_attachment(CARD) or ModelCard()


def prompt_input(number: int, optional: bool = False) -> Any:
    tooltip = f"What view {number} shows. Anagram Set View says which view that is."
    return io.Conditioning.Input(f"prompt_{number}", optional=optional, tooltip=tooltip)


def prompts_among(inputs: dict[str, Any]) -> list[HostConditioning]:
    prompts = (inputs.get(f"prompt_{view + 1}") for view in range(MAX_VIEWS))
    return [prompt for prompt in prompts if prompt is not None]


def negative_input() -> Any:
    tooltip = "What no view should show. Needs cfg over 1."
    return io.Conditioning.Input("negative", optional=True, tooltip=tooltip)


def vae_input() -> Any:
    tooltip = (
        "For your own picture, for views other than flips and turns, and for all views on Flux 2. "
        "A tiny VAE such as taesdxl will do."
    )
    return io.Vae.Input("vae", optional=True, tooltip=tooltip)


def advanced(socket: Any) -> Any:
    """Older hosts have no `advanced` argument, but all pass extras on to the editor."""
    socket.extra_dict["advanced"] = True
    return socket


def widget(name: str, option: Option, **extras: Any) -> Any:
    common = {"default": option.default, "tooltip": option.help} | extras
    if option.choices:
        return io.Combo.Input(name, options=list(option.choices), **common)
    if isinstance(option.default, bool):
        return io.Boolean.Input(name, **common)
    common = {"min": option.low, "max": option.high} | common
    if isinstance(option.default, int):
        return io.Int.Input(name, **common)
    # The editor rounds what is typed to the step's decimals, even when told not to round.
    step = 1e-6 if name.endswith("_rate") else 0.001
    return io.Float.Input(name, **({"step": step} | common))


def picture_outputs() -> list[Any]:
    return [
        io.Image.Output(display_name="picture"),
        io.Image.Output(display_name="views", tooltip="Each picture's views, in order."),
    ]


def with_views(pictures: Tensor, views: Sequence[View]) -> list[Tensor]:
    """(batch, 3, height, width) pictures as the two IMAGE outputs."""
    seen = torch.stack([view(pictures) for view in views], dim=1).flatten(0, 1)
    return [images.movedim(1, -1).contiguous() for images in (pictures, seen)]


def pixels_of(picture: Tensor, transparency: Tensor | None = None) -> Tensor:
    """An IMAGE as (batch, 3, height, width) bytes. Load Image gives what is clear as a MASK."""
    pixels = picture.clamp(0, 1).movedim(-1, 1)
    if transparency is not None and transparency.any():
        clear = resize(transparency.reshape(-1, 1, *transparency.shape[-2:]), pixels.shape[-2:])
        alpha = 1 - selected(clear, range(len(pixels))).to(pixels)
        pixels = torch.cat([pixels[:, :3], alpha], dim=1)
    return to_bytes(flattened(pixels))
