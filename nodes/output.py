"""Nodes that show and save a finished picture. web/ holds their parts in the editor."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import folder_paths
import numpy as np
import torch
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.io.files import make_folder, write_new
from ..anagram_core.io.images import to_image
from ..anagram_core.options import options_of
from ..anagram_core.render.animation import Animation, Reveal, check_length
from ..anagram_core.render.lettering import captions_for, check_letters
from ..anagram_core.render.movies import FORMATS, encoded
from ..anagram_core.render.plots import normalized
from ..anagram_core.render.printing import PrintSettings, printed
from ..anagram_core.render.viewer import Exhibit, show_of
from ..anagram_core.s2co.result import Result
from ..anagram_core.views import View
from .host.links import own_pixels
from .host.runs import runs_of, views_and_prompts
from .scoring import Scored, ScoresSocket
from .sockets import CATEGORY, ViewSocket, widget

_NO_FILE = "frames only"


class _Showing(io.ComfyNode):
    """Its inputs that take sampling are lazy, so that wrong wiring is refused before any."""

    @classmethod
    def check_lazy_status(cls, words: str, view: View | None = None, **inputs: Any) -> list[str]:
        if ("latent" in inputs) == (view is not None):
            raise AnagramError(
                "The views must come from one place. Connect either the sampler's latent or an "
                "Anagram View."
            )
        if isinstance(words, str) and inputs.get("captions", cls is not Preview):
            check_letters(words)
        if isinstance(view, View):
            _views_and_captions(None, view, words)
        return [name for name, value in inputs.items() if value is None]


class Preview(_Showing):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramPreview",
            display_name="Anagram Preview",
            category=CATEGORY,
            description="Shows the picture, and moves it to each view on a click.",
            inputs=[
                _picture_input(),
                *_view_inputs(),
                ScoresSocket.Input(
                    "scores",
                    optional=True,
                    lazy=True,
                    tooltip="From Anagram Score, to show in the captions.",
                ),
                _words_input(),
                _transparency_input(),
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
        transparency: Tensor | None = None,
    ) -> io.NodeOutput:
        views, captions = _views_and_captions(latent, view, words, len(picture))
        overlays = [{}] * len(picture) if latent is None else _overlays(latent, len(picture))
        exhibits = [
            Exhibit(
                pixels,
                () if scores is None else _scores_of(picture[at], scores),
                overlays[at],
            )
            for at, pixels in enumerate(own_pixels(picture, transparency))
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


def _overlays(latent: dict[str, Any], batch: int) -> list[dict[str, Tensor]]:
    if batch != len(latent["samples"]):
        raise _not_its_pictures(batch, latent)
    results = [run.result.select([at]) for run in runs_of(latent) for at in range(len(run.samples))]
    return list(map(_overlays_of, results))


def _not_its_pictures(batch: int, latent: dict[str, Any]) -> AnagramError:
    return AnagramError(
        f"There are {batch} pictures, but the latent holds {len(latent['samples'])}. "
        "Connect the picture, not its views, and the latent that it was decoded from."
    )


def _overlays_of(result: Result) -> dict[str, Tensor]:
    attention, maps = result.attention, result.last_maps
    if attention is None or maps is None:
        return {}
    weights = result.fusion.weight_maps(maps, maps).expand_as(maps)
    return {"attention": normalized(attention)[:, 0, 0], "fusion": weights[:, 0, 0]}


def _scores_of(image: Tensor, scored: Scored) -> tuple[float, ...]:
    """Found by the picture itself, as Anagram Pick Best drops and reorders pictures."""
    for judged, (scores, _) in zip(scored.pictures, scored.verdicts, strict=True):
        if torch.equal(judged, image[..., :3].movedim(-1, 0).to(judged)):
            return scores.by_view
    raise AnagramError(
        "These scores are of other pictures. Connect the picture that Anagram Score was given, "
        "or the one from Anagram Pick Best."
    )


class Animate(_Showing):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def setting(name: str, option: Any) -> Any:
            return widget(name, option, **({"step": 0.05} if name in ("hold", "speed") else {}))

        return io.Schema(
            node_id="AnagramAnimate",
            display_name="Anagram Animate",
            category=CATEGORY,
            description="Makes a looping animation of the views, as a file and as frames.",
            inputs=[
                _picture_input(),
                *_view_inputs(),
                io.Combo.Input(
                    "format",
                    options=[*FORMATS, _NO_FILE],
                    tooltip="The file to save for each picture. GIF plays anywhere, but is large.",
                ),
                _prefix_input(),
                _words_input(),
                *(setting(name, option) for name, option in options_of(Reveal)),
                _transparency_input(),
            ],
            outputs=[
                io.Image.Output(display_name="frames", tooltip="For Create Video, or the like."),
                io.Float.Output(display_name="fps"),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        picture: Tensor,
        format: str,
        filename_prefix: str,
        words: str,
        latent: dict[str, Any] | None = None,
        view: View | None = None,
        transparency: Tensor | None = None,
        **settings: Any,
    ) -> io.NodeOutput:
        reveal, (batch, height, width, _) = Reveal(**settings), picture.shape
        animation = Animation(
            (width, height), *_views_and_captions(latent, view, words, len(picture)), reveal
        )
        check_length(batch * len(animation), *animation.size)
        images = torch.empty(batch * len(animation), *animation.size[::-1], 3)
        bar, saved = ProgressBar(len(images)), []
        reels = images.split(len(animation))
        for at, pixels in enumerate(own_pixels(picture, transparency)):
            frames = []
            for frame, image in zip(animation.frames(to_image(pixels)), reels[at], strict=True):
                throw_exception_if_processing_interrupted()
                frames.append(frame)
                image.copy_(torch.from_numpy(np.array(frame))).div_(255)
                bar.update(1)
            if format != _NO_FILE:
                movie = encoded(frames, reveal.fps, format)
                saved += _save_output(filename_prefix, at, animation.size, {f".{format}": movie})
        # Not as `images`: the editor's own preview plays no GIF, and keeps a stale player.
        return io.NodeOutput(images, float(reveal.fps), ui={"files": saved})


class Print(_Showing):
    @classmethod
    def define_schema(cls) -> io.Schema:
        settings = [
            widget(name, option, **({"step": 0.5} if name == "width_mm" else {}))
            for name, option in options_of(PrintSettings)
        ]
        return io.Schema(
            node_id="AnagramPrint",
            display_name="Anagram Print",
            category=CATEGORY,
            description="Saves a PDF at true size, with a puzzle's cuts or a mirror's outline.",
            inputs=[
                _picture_input(),
                *_view_inputs(),
                *settings,
                _prefix_input(),
                _words_input(),
                _transparency_input(),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        picture: Tensor,
        filename_prefix: str,
        words: str,
        latent: dict[str, Any] | None = None,
        view: View | None = None,
        transparency: Tensor | None = None,
        **options: Any,
    ) -> io.NodeOutput:
        settings, saved = PrintSettings(**options), []
        views, captions = _views_and_captions(latent, view, words, len(picture))
        for at, image in enumerate(map(to_image, own_pixels(picture, transparency))):
            throw_exception_if_processing_interrupted()
            files = printed(image, views, captions, settings)
            saved += _save_output(filename_prefix, at, image.size, files)
        return io.NodeOutput(ui={"files": saved})


def _picture_input() -> Any:
    return io.Image.Input("picture", lazy=True, tooltip="Anagram Decode's picture, not its views.")


def _view_inputs() -> list[Any]:
    return [
        io.Latent.Input(
            "latent",
            optional=True,
            lazy=True,
            tooltip="It holds the views and prompts. Unconnected, it is the one that was decoded.",
        ),
        ViewSocket.Input(
            "view", optional=True, tooltip="The second view, for a picture that has no latent."
        ),
    ]


def _transparency_input() -> Any:
    tooltip = "Where the picture is clear. Unconnected, it is the mask of its Load Image."
    return io.Mask.Input("transparency", optional=True, lazy=True, tooltip=tooltip)


def _words_input() -> Any:
    tooltip = "A caption for each view, with | between them. Empty means the prompts."
    return io.String.Input("words", default="", tooltip=tooltip)


def _views_and_captions(
    latent: dict[str, Any] | None, view: View | None, words: str, pictures: int = 1
) -> tuple[Sequence[View], Sequence[str]]:
    if latent is not None and pictures > len(latent["samples"]):
        raise _not_its_pictures(pictures, latent)
    views, prompts = ((View(), view or View()), []) if latent is None else views_and_prompts(latent)
    typed = [caption.strip() for caption in words.split("|")] if words.strip() else []
    return views, captions_for(views, typed, prompts)


def _prefix_input() -> Any:
    tooltip = "How file names begin. As in Save Image, it may hold %date:yyyy-MM-dd% or %width%."
    return io.String.Input("filename_prefix", default="anagram", tooltip=tooltip)


def _save_output(
    prefix: str, place: int, size: tuple[int, int], contents: dict[str, bytes]
) -> list[dict[str, str]]:
    """A file for each suffix, numbered by the host, which refuses a prefix that leads outside."""
    output, prefix = folder_paths.get_output_directory(), prefix.replace("%batch_num%", str(place))
    folder, name, counter, subfolder, _ = folder_paths.get_save_image_path(prefix, output, *size)
    paths = write_new(Path(folder, f"{name}_{counter:05}_{next(iter(contents))}"), contents)
    # A deleted file's name is used again, and the editor and the browser must see a new file.
    about = {"subfolder": subfolder, "type": "output", "version": uuid4().hex}
    return [{"filename": path.name} | about for path in paths]
