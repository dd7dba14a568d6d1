"""Answers the editor with a view node's test card, before anything is queued."""

import asyncio
from collections.abc import Sequence
from typing import Any

from aiohttp import web
from server import PromptServer

from ..anagram_core.errors import AnagramError
from ..anagram_core.showing.show import Exhibit, as_address, card_for, show_of
from ..anagram_core.views import View
from .view_kinds import KIND_NODES, UvMapNode, ViewNode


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
