"""The ComfyUI nodes. Each is a schema over anagram_core; `host` adapts ComfyUI's objects to it."""

from comfy_api.latest import ComfyExtension, io

from .animate import Animate
from .attention import AttentionCapture, AttentionMaps
from .card_route import add_test_card_route
from .decode import Decode
from .guider import Guider
from .host.validation import validated
from .loader import PocketLoader
from .optimizer import LossPlot, OptimizerNode
from .preview import Preview
from .printing import Print
from .prompting import SetNegative, SetPicture, SetWeight
from .sampler import Sampler
from .score import JudgeLoader, PickBest, Score, add_judges_folder
from .text import TextEncode
from .upscale import Upscale
from .view_kinds import KIND_NODES, ViewNode
from .views import ApplyView, SetView


class AnagramExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        add_judges_folder()
        add_test_card_route()
        nodes = [
            PocketLoader,
            TextEncode,
            ViewNode,
            *KIND_NODES,
            SetView,
            SetWeight,
            SetNegative,
            SetPicture,
            ApplyView,
            AttentionCapture,
            AttentionMaps,
            OptimizerNode,
            LossPlot,
            Sampler,
            Guider,
            Upscale,
            Decode,
            JudgeLoader,
            Score,
            PickBest,
            Preview,
            Animate,
            Print,
        ]
        return [validated(node) for node in nodes]
