"""Nodes that make and apply views, and the route that gives the editor their test cards."""

import asyncio
from collections.abc import Sequence
from inspect import getdoc
from typing import Any, ClassVar

import torch
from aiohttp import web
from comfy_api.latest import io
from server import PromptServer
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.options import Option, options_of
from ..anagram_core.render.viewer import Exhibit, as_address, card_for, show_of
from ..anagram_core.views import KINDS, PIXELS_PER_CELL, VIEWS, Step, View
from ..anagram_core.views.uv_map import UvMap
from .host.runs import file_runs, found_runs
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
        about = "Red says how far across each place looks, and green how far down. Blue is empty."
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


class ApplyView(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramApplyView",
            display_name="Anagram Apply View",
            category=CATEGORY,
            description="Applies a view to an image, a latent or a mask.",
            inputs=[
                ViewSocket.Input("view", tooltip="The view to apply."),
                io.Boolean.Input(
                    "inverse",
                    default=False,
                    tooltip="Undo the view instead. A hybrid's blur or grey cannot be undone.",
                ),
                io.Image.Input("image", optional=True, tooltip="An image to move."),
                io.Latent.Input("latent", optional=True, tooltip="A latent to move."),
                io.Mask.Input("mask", optional=True, tooltip="A mask to move."),
            ],
            outputs=[io.Image.Output(), io.Latent.Output(), io.Mask.Output()],
        )

    @classmethod
    def execute(
        cls,
        view: View,
        inverse: bool,
        image: Tensor | None = None,
        latent: dict[str, Any] | None = None,
        mask: Tensor | None = None,
    ) -> io.NodeOutput:
        if image is None and latent is None and mask is None:
            raise AnagramError("There is nothing to move. Connect an image, a latent or a mask.")
        carry = view.carry_back if inverse else view.carry
        return io.NodeOutput(
            None if image is None else _moved_image(image, view, inverse),
            None if latent is None else _moved_latent(latent, view, inverse),
            None if mask is None else carry(mask).contiguous(),
        )


def _moved_image(image: Tensor, view: View, inverse: bool) -> Tensor:
    see, carry = (view.back, view.carry_back) if inverse else (view, view.carry)
    planes = image.movedim(-1, 1)
    moved = see(planes[:, :3])
    if planes.shape[1] > 3:  # alpha moves, but is not negated or blurred
        moved = torch.cat([moved, carry(planes[:, 3:])], 1)
    return moved.movedim(1, -1).contiguous()


def _moved_latent(latent: dict[str, Any], view: View, inverse: bool) -> dict[str, Any]:
    if not view.only_moves:
        raise AnagramError(
            f"The view {view.label} changes colours, which a latent does not hold. "
            "Decode it, and connect the image."
        )
    carry = view.carry_back if inverse else view.carry
    grids = latent.keys() & {"samples", "noise_mask"}
    moved = latent | {key: carry(latent[key]).contiguous() for key in grids}
    height, width = latent["samples"].shape[-2:]
    exact = view.keeps_grid(width * PIXELS_PER_CELL, height * PIXELS_PER_CELL)
    if runs := found_runs(latent):
        after = [run.after(view.inverse if inverse else view) for run in runs if exact]
        file_runs(moved["samples"], after)
    return moved


def add_test_card_route() -> None:
    PromptServer.instance.routes.post("/anagram/test_card")(_answer)


async def _answer(request: web.Request) -> web.Response:
    """The request lists a chain of view nodes, each with its widgets' values."""
    try:
        show = await asyncio.to_thread(_card_show, await request.json())
    except AnagramError as error:  # settings that are half typed are no fault of the request
        return web.json_response({"error": str(error)})
    except (KeyError, TypeError, ValueError):
        return web.json_response({"error": "This is not a chain of view nodes."}, status=400)
    return web.json_response(text=show)


def _card_show(chain: Sequence[dict[str, Any]]) -> str:
    makers: list[Any] = [ViewNode, *KIND_NODES]
    nodes = {node.define_schema().node_id: node for node in makers}
    view = View()
    for link in chain:
        if (node := nodes[link["node"]]) is UvMapNode:
            raise AnagramError("A UV map is read when the workflow runs, so has no test card.")
        (view,) = node.execute(after=view, **link["values"]).args
    return show_of([Exhibit(card_for(view))], (View(), view), ("", ""), as_address)
