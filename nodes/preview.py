"""The node that carries the viewer. web/anagram.js fetches what it writes."""

from pathlib import Path
from typing import Any
from uuid import uuid4

import folder_paths
import torch
from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.files import make_folder
from ..anagram_core.showing.plots import stretched
from ..anagram_core.showing.show import Exhibit, show_of
from ..anagram_core.views import View
from .looking import picture_input, pixels_of, view_inputs, views_and_captions, words_input
from .runs import run_of
from .score import Scored, ScoresSocket
from .sockets import CATEGORY


class Preview(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramPreview",
            display_name="Anagram Preview",
            category=CATEGORY,
            description="Shows the picture, and moves it to each view on a click.",
            inputs=[
                picture_input(),
                *view_inputs(),
                ScoresSocket.Input(
                    "scores", optional=True, tooltip="From Anagram Score, to show in the captions."
                ),
                words_input(),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        picture: Tensor,
        words: str,
        latent: dict[str, Any] | None = None,
        view: View | None = None,
        scores: Scored | None = None,
    ) -> io.NodeOutput:
        views, captions = views_and_captions(latent, view, words)
        overlays = {} if latent is None else _overlays(latent, len(picture))
        exhibits = [
            Exhibit(
                pixels,
                () if scores is None else _scores_of(picture[at], scores),
                {name: maps[:, at, 0] for name, maps in overlays.items()},
            )
            for at, pixels in enumerate(pixels_of(picture))
        ]
        folder = Path(folder_paths.get_temp_directory(), "anagram")
        make_folder(folder)

        def publish(image: Image.Image) -> str:
            image.save(folder / (name := f"{uuid4().hex}.png"), compress_level=1)
            return name

        # A file, as a puzzle's moves are too many to keep in the host's history.
        show = folder / f"{uuid4().hex}.json"
        show.write_text(show_of(exhibits, views, captions, publish), encoding="utf-8")
        return io.NodeOutput(ui={"anagram": [show.name]})


def _overlays(latent: dict[str, Any], batch: int) -> dict[str, Tensor]:
    run = run_of(latent)
    if batch != len(latent["samples"]):
        raise AnagramError(
            f"There are {batch} pictures, but the latent holds {len(latent['samples'])}. "
            "Connect the picture, not its views, and the latent that it was decoded from."
        )
    attention = None if run.maps is None else stretched(run.maps)
    overlays = {"attention": attention, "fusion": run.shares}
    return {name: maps for name, maps in overlays.items() if maps is not None}


def _scores_of(image: Tensor, scored: Scored) -> tuple[float, ...]:
    """Found by the picture itself, as Anagram Pick Best drops and reorders pictures."""
    for judged, (scores, _) in zip(scored.pictures, scored.verdicts, strict=True):
        if torch.equal(judged, image[..., :3].movedim(-1, 0).to(judged)):
            return scores.by_view
    raise AnagramError(
        "These scores are of other pictures. Connect the picture that Anagram Score was given, "
        "or the one from Anagram Pick Best."
    )
