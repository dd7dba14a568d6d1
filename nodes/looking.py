"""The inputs of the nodes that show a finished picture in its views."""

from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.results import to_bytes
from ..anagram_core.showing.reveal import captions_for
from ..anagram_core.views import View
from .runs import run_of
from .sockets import ViewSocket


def picture_input() -> Any:
    return io.Image.Input("picture", tooltip="Anagram Decode's picture, not its views.")


def view_inputs() -> list[Any]:
    return [
        io.Latent.Input(
            "latent", optional=True, tooltip="The sampler's: it knows the views and the prompts."
        ),
        ViewSocket.Input(
            "view", optional=True, tooltip="The second view, for a picture that has no latent."
        ),
    ]


def words_input() -> Any:
    tooltip = "A caption for each view, with | between them. Empty means the prompts."
    return io.String.Input("words", default="", tooltip=tooltip)


def pixels_of(picture: Tensor) -> Tensor:
    """An IMAGE as (batch, 3, height, width) bytes."""
    return to_bytes(picture[..., :3].clamp(0, 1).movedim(-1, 1))


def views_and_captions(
    latent: dict[str, Any] | None, view: View | None, words: str = ""
) -> tuple[Sequence[View], Sequence[str]]:
    if latent is not None and view is None:
        run = run_of(latent)
        views, prompts = run.views, run.wordings
    elif view is not None and latent is None:
        views, prompts = (View(), view), ()
    else:
        raise AnagramError(
            "The views must come from one place. Connect either the sampler's latent or a view."
        )
    typed = [caption.strip() for caption in words.split("|")] if words.strip() else []
    return views, captions_for(views, typed, prompts)
