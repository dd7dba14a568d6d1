"""The node that makes a PDF to print. web/print.js links to what it saves."""

from typing import Any

from comfy.model_management import throw_exception_if_processing_interrupted
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.options import options_of
from ..anagram_core.printing.settings import PrintSettings
from ..anagram_core.printing.sheets import printed
from ..anagram_core.views import View
from .looking import picture_input, pixels_of, view_inputs, views_and_captions, words_input
from .saving import prefix_input, save_output
from .sockets import CATEGORY, widget


class Print(io.ComfyNode):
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
            description="Saves a PDF at true size, with a puzzle's cuts or a mirror's footprint.",
            inputs=[picture_input(), *view_inputs(), *settings, prefix_input(), words_input()],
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
        **options: Any,
    ) -> io.NodeOutput:
        settings, saved = PrintSettings(**options), []
        views, captions = views_and_captions(latent, view, words)
        for pixels in pixels_of(picture):
            throw_exception_if_processing_interrupted()
            saved += save_output(filename_prefix, printed(pixels, views, captions, settings))
        return io.NodeOutput(ui={"files": saved})
