"""Nodes that make a view: one for any kind as it comes, and one for each kind with settings."""

from inspect import getdoc
from typing import Any, ClassVar

from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.options import Option, options_of
from ..anagram_core.views import KINDS, VIEWS, Step, View
from ..anagram_core.views.uv_map import UvMap
from .sockets import CATEGORY, ViewSocket, widget

# The editor changes any widget called "seed" after each run, and a puzzle's cut should stay.
_SEED_WIDGET = "shuffle"


def _schema(node_id: str, name: str, category: str, about: str, inputs: list[Any]) -> io.Schema:
    after = ViewSocket.Input("after", optional=True, tooltip="A view that is applied first.")
    return io.Schema(
        node_id=node_id,
        display_name=name,
        category=category,
        description=about,
        inputs=[*inputs, after],
        outputs=[ViewSocket.Output(display_name="view")],
    )


class ViewNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        kind = io.Combo.Input(
            "kind",
            options=list(VIEWS),
            default="flip_vertical",
            tooltip="What is done to the picture. Turns are clockwise. To change a kind's "
            "settings, use its own node, such as Anagram Jigsaw View.",
        )
        about = "A way of looking at the picture: flipped, turned, rearranged, mirrored or blurred."
        return _schema("AnagramView", "Anagram View", CATEGORY, about, [kind])

    @classmethod
    def execute(cls, kind: str, after: View | None = None) -> io.NodeOutput:
        return io.NodeOutput((after or View()).then(View.parse(str(kind), files=False)))


class KindNode(io.ComfyNode):
    step: ClassVar[type[Step]]

    @classmethod
    def define_schema(cls) -> io.Schema:
        title = cls.step.kind.replace("_", " ").title().replace("Uv", "UV")
        node_id, about = f"Anagram{cls.step.__name__}View", getdoc(cls.step) or ""
        return _schema(node_id, f"Anagram {title} View", f"{CATEGORY}/views", about, cls.inputs())

    @classmethod
    def inputs(cls) -> list[Any]:
        return [_widget(name, option) for name, option in options_of(cls.step)]

    @classmethod
    def execute(cls, after: View | None = None, **widgets: Any) -> io.NodeOutput:
        settings = {"seed" if name == _SEED_WIDGET else name: widgets[name] for name in widgets}
        return io.NodeOutput((after or View()).then(View.of(cls.step(**settings))))


class UvMapNode(KindNode):
    step = UvMap

    @classmethod
    def inputs(cls) -> list[Any]:
        about = (
            "Red says how far across each place looks, and green how far down. Blue is backdrop."
        )
        return [io.Image.Input("image", tooltip=about), *super().inputs()]

    @classmethod
    def execute(cls, after: View | None = None, **inputs: Any) -> io.NodeOutput:
        image: Tensor = inputs.pop("image")
        table = UvMap.table_of(image[0].movedim(-1, 0).float().cpu().numpy())
        return super().execute(after, table=table, **inputs)


def _widget(name: str, option: Option) -> Any:
    coarse = isinstance(option.default, float) and option.high > 100  # millimetres and degrees
    extras = {"step": 0.5} if coarse else {}
    return widget(_SEED_WIDGET if name == "seed" else name, option, **extras)


KIND_NODES = [
    UvMapNode if step is UvMap else type(f"{step.__name__}Node", (KindNode,), {"step": step})
    for step in KINDS.values()
    if any(options_of(step))
]
