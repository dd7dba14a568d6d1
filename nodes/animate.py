"""The node that makes a looping reveal."""

from typing import Any

import numpy as np
import torch
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io, ui
from torch import Tensor

from ..anagram_core.options import options_of
from ..anagram_core.showing.animation import Animation
from ..anagram_core.showing.movies import encoded
from ..anagram_core.showing.reveal import FORMATS, Reveal, check_length
from ..anagram_core.views import View
from .looking import picture_input, pixels_of, view_inputs, views_and_captions, words_input
from .saving import prefix_input, save_output
from .sockets import CATEGORY, widget

_NO_FILE = "frames only"


class Animate(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def setting(name: str, option: Any) -> Any:
            return widget(name, option, **({"step": 0.05} if name in ("hold", "speed") else {}))

        return io.Schema(
            node_id="AnagramAnimate",
            display_name="Anagram Animate",
            category=CATEGORY,
            description="Makes a looping, captioned reveal, as a file and as frames.",
            inputs=[
                picture_input(),
                *view_inputs(),
                io.Combo.Input(
                    "format",
                    options=[*FORMATS, _NO_FILE],
                    tooltip="The file to save for each picture. GIF plays anywhere, but is large.",
                ),
                prefix_input(),
                words_input(),
                *(setting(name, option) for name, option in options_of(Reveal)),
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
        **settings: Any,
    ) -> io.NodeOutput:
        reveal, (batch, height, width, _) = Reveal(**settings), picture.shape
        animation = Animation((width, height), *views_and_captions(latent, view, words), reveal)
        check_length(batch * len(animation), *animation.size)
        images = torch.empty(batch * len(animation), *animation.size[::-1], 3)
        bar, saved = ProgressBar(len(images)), []
        for pixels, reel in zip(pixels_of(picture), images.split(len(animation)), strict=True):
            frames = []
            for frame, image in zip(animation.frames(pixels), reel, strict=True):
                throw_exception_if_processing_interrupted()
                frames.append(frame)
                image.copy_(torch.from_numpy(np.array(frame))).div_(255)
                bar.update(1)
            if format != _NO_FILE:
                movie = encoded(frames, reveal.fps, format)
                saved += save_output(filename_prefix, {f".{format}": movie})
        # The editor takes an animated file that is not a WebP for a video.
        shown = ui.SavedImages(saved, is_animated=format != "gif") if saved else None
        return io.NodeOutput(images, float(reveal.fps), ui=shown)
