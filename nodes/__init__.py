"""The ComfyUI nodes. Each is a schema over anagram_core; `host` adapts ComfyUI's objects to it."""

from comfy_api.latest import ComfyExtension, io

from .attention import AttentionCapture, AttentionMaps
from .decode import Decode
from .loader import PocketLoader
from .optimizer import LossPlot, OptimizerNode
from .sampler import Sampler
from .score import JudgeLoader, PickBest, Score, add_judges_folder
from .text import TextEncode
from .views import ApplyView, SetView, ViewNode


class AnagramExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        add_judges_folder()
        return [
            PocketLoader,
            TextEncode,
            ViewNode,
            SetView,
            ApplyView,
            AttentionCapture,
            AttentionMaps,
            OptimizerNode,
            LossPlot,
            Sampler,
            Decode,
            JudgeLoader,
            Score,
            PickBest,
        ]
