"""The ComfyUI nodes. Each is a schema over anagram_core; `host` adapts ComfyUI's objects to it."""

from comfy_api.latest import ComfyExtension, io

from .attention import AttentionCapture, AttentionMaps, LossPlot
from .conditioning import SetNegative, SetPicture, SetView, SetWeight, TextEncode
from .host.links import add_implied_links
from .host.validation import validated
from .loader import PocketLoader
from .output import Animate, Preview, Print
from .sampling import Decode, Guider, OptimizerNode, Sampler, Upscale
from .scoring import JudgeLoader, PickBest, Score, add_judges_folder
from .views import KIND_NODES, ApplyView, ViewNode, add_test_card_route

_SEARCH_ALIASES = ["optical illusion", "visual anagram", "ambigram"]


def _searchable(node: type[io.ComfyNode]) -> type[io.ComfyNode]:
    define = node.define_schema.__func__

    def with_aliases(cls: type[io.ComfyNode]) -> io.Schema:
        schema = define(cls)
        schema.search_aliases = _SEARCH_ALIASES
        return schema

    node.define_schema = classmethod(with_aliases)
    return node


class AnagramExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        add_judges_folder()
        add_test_card_route()
        add_implied_links()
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
        return [_searchable(validated(node)) for node in nodes]
