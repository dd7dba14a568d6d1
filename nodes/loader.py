"""The node that loads the pocket model."""

from comfy_api.latest import io

from ..anagram_core.models.sources import POCKET
from .host.folders import load_pipeline_folder
from .sockets import CATEGORY


class PocketLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramPocketLoader",
            display_name="Anagram Load Pocket Model",
            category=CATEGORY,
            description="The small model that comes with the pack: twenty subjects and the "
            "letters, at 128 px, with no download.",
            inputs=[],
            outputs=[io.Model.Output(), io.Clip.Output(), io.Vae.Output()],
        )

    @classmethod
    def execute(cls) -> io.NodeOutput:
        return io.NodeOutput(*load_pipeline_folder(POCKET))
