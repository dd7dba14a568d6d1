"""The viewer shows exact views, moves as the export does, and keeps prompts as text."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from anagram_core.io.images import read_pixels, to_image
from anagram_core.render.frames import BACKDROP, MoveDrawer
from anagram_core.render.motion import tour_of
from anagram_core.render.viewer import as_address, card_for
from anagram_core.views import View
from benchmarks.workflows import shipped
from tests.editor.driver import from_address

HTML = '<img src=x onerror="window.injected=1"><b>a cat</b>'
_DRAW = """async ([move, time, addresses, backdrop]) => {
    const {drawMove, scratchOf} = await import("/extensions/anagram/motion.js");
    const images = addresses.map(src => Object.assign(new Image(), {src}));
    await Promise.all(images.map(image => image.decode()));
    const canvas = document.createElement("canvas");
    drawMove(canvas, JSON.parse(move), time, images);
    const flat = scratchOf(canvas.width, canvas.height);
    flat.fillStyle = backdrop;
    flat.fillRect(0, 0, canvas.width, canvas.height);
    flat.drawImage(canvas, 0, 0);
    return flat.canvas.toDataURL();
}"""


def seen(name, pixels):
    return np.asarray(to_image(View.parse(name)(pixels)))


def shows_soon(viewer, expected, view):
    for _ in range(100):
        if np.array_equal(viewer.at_rest(view), expected):
            return True
        viewer.element.page.wait_for_timeout(200)
    return False


def test_the_test_card_follows_the_widgets_and_the_chain_with_nothing_queued(editor):
    jobs = editor.host.request("/history")
    editor.clear()
    first = editor.add_by_search("Anagram View", 300, 250)
    second = editor.add_by_search("Anagram Cone Mirror View", 800, 250)
    card = card_for(View())
    assert shows_soon(editor.viewer(first), seen("flip_vertical", card), 2)
    editor.set(first, kind="jigsaw")
    editor.wire(first, 0, second, "after")
    assert shows_soon(editor.viewer(second), seen("jigsaw+cone_mirror", card), 2)
    editor.set(second, height_mm=10)
    expect(editor.viewer(second).element).to_contain_text("This cone is so flat")
    assert editor.host.request("/history") == jobs


def chain(editor, *kinds):
    """Anagram View nodes, each after the one before."""
    editor.clear()
    return editor.page.evaluate(
        """kinds => kinds.map((kind, at) => {
            const node = LiteGraph.createNode("AnagramView");
            node.pos = [200 + 400 * at, 300];
            app.graph.add(node);
            node.widgets[0].value = kind;
            if (at) app.graph.nodes.at(-2).connect(0, node, node.findInputSlot("after"));
            return node.id;
        })""",
        list(kinds),
    )


def on_node(editor, node, script):
    return editor.page.evaluate(
        f"id => {{ const node = app.graph.getNodeById(id); {script} }}", node
    )


def shows_card(editor, node, name):
    return shows_soon(editor.viewer(node), seen(name, card_for(View())), 2)


_TO_SUBGRAPH = "return app.graph.convertToSubgraph(new Set([node])).node.id"


def test_the_test_card_leaves_out_muted_and_bypassed_views(editor):
    _, middle, last = chain(editor, "negate", "rotate_90", "skew")
    for mode, name in ((2, "skew"), (4, "negate+skew"), (0, "negate+rotate_90+skew")):
        on_node(editor, middle, f"node.mode = {mode}")
        assert shows_card(editor, last, name)


def test_the_test_card_follows_views_into_and_out_of_subgraphs(editor):
    first, middle, last = chain(editor, "negate", "rotate_90", "skew")
    host = on_node(editor, on_node(editor, middle, _TO_SUBGRAPH), _TO_SUBGRAPH)
    editor.set(first, kind="jigsaw")
    assert shows_card(editor, last, "jigsaw+rotate_90+skew")
    on_node(editor, host, "node.mode = 2")
    assert shows_card(editor, last, "skew")

    first, inner, last = chain(editor, "negate", "rotate_90", "skew")
    host = on_node(editor, inner, _TO_SUBGRAPH)
    promote = """const [inner] = node.subgraph.nodes;
        const slot = inner.inputs.find(input => input.name === "kind");
        node.subgraph.addInput("kind", slot.type).connect(slot, inner)"""
    on_node(editor, host, promote)
    on_node(editor, host, "node.widgets[0].value = 'rotate_270'")
    assert "rotate_270" in [node["inputs"]["kind"] for node in editor.graph().values()]
    assert shows_card(editor, last, "negate+rotate_270+skew")
    on_node(editor, host, "app.canvas.openSubgraph(node.subgraph, node)")
    expect(editor.page.locator(".anagram-card:visible")).to_contain_text(["negate+rotate_270"])


def test_the_test_card_recovers_and_waits_for_a_drag_to_end(editor):
    asked, route = [], "**/anagram/test_card"
    editor.page.route(route, lambda request: request.abort())
    (node,) = chain(editor, "skew")
    expect(editor.viewer(node).element).to_contain_text("does not answer")
    editor.page.unroute(route)
    assert shows_card(editor, node, "skew")
    editor.faults[:] = [fault for fault in editor.faults if "ERR_FAILED" not in fault]

    editor.clear()
    node = editor.add_by_search("Anagram Rotate View", 300, 250)
    assert shows_card(editor, node, "rotate")
    editor.page.route(route, lambda each: (asked.append(each.request.post_data), each.fallback()))
    drag = """return (async () => { for (let degrees = 1; degrees <= 40; degrees++) {
        node.widgets[0].value = degrees;
        await new Promise(resume => setTimeout(resume, 50));
    } })()"""
    on_node(editor, node, drag)
    assert shows_card(editor, node, "rotate:degrees=40")
    editor.page.unroute(route)
    assert len(asked) <= 2  # a busy machine may stall the drag


def test_the_wheel_zooms_the_graph_over_the_viewer(editor):
    (node,) = chain(editor, "skew")
    viewer = editor.viewer(node)
    viewer.at_rest(2)
    for _ in ("before it has the focus", "and after"):
        scale = editor.page.evaluate("app.canvas.ds.scale")
        viewer.canvas.hover()
        editor.page.mouse.wheel(0, -120)
        editor.page.wait_for_function("scale => app.canvas.ds.scale > scale", arg=scale)
        viewer.canvas.click()


def test_the_viewer_shows_exact_views_scores_and_overlays_and_html_as_text(editor):
    editor.load(shipped("best_of_n"))
    (preview,), (save,) = editor.ids("AnagramPreview"), editor.ids("SaveImage")
    editor.set(editor.ids("AnagramTextEncode")[0], text=HTML, keywords="")
    editor.lighten()
    editor.set(*editor.ids("AnagramSampler"), control_after_generate="fixed")
    images = editor.run()[str(save)]["images"]
    viewer, keys = editor.viewer(preview), editor.page.keyboard

    def is_saved(pixels, number):
        saved = read_pixels(editor.host.base / "output" / images[number]["filename"])
        return np.abs(pixels.astype(int) - seen("identity", saved)).max() <= 1  # it truncates

    upright = viewer.at_rest(1)
    assert is_saved(upright, 0)
    editor.page.emulate_media(reduced_motion="no-preference")
    viewer.canvas.click()
    assert np.array_equal(viewer.at_rest(2), np.rot90(upright, -1))

    expect(viewer.element.locator(".anagram-words").first).to_have_text(HTML)
    assert viewer.element.locator("img, b").count() == 0
    assert editor.page.evaluate("window.injected") is None
    scores = list(map(float, viewer.element.locator(".anagram-score").all_inner_texts()))
    (report,) = editor.run()[str(*editor.ids("AnagramScore"))]["text"]
    assert f"A_min {min(scores):.3f}" in report

    keys.press("1")
    assert np.array_equal(viewer.at_rest(1), upright)
    keys.press("ArrowRight")
    expect(viewer.element).to_contain_text("2 / 3")
    layers = [viewer.at_rest(1)]
    assert is_saved(layers[0], 1)
    for overlay, key in (("fusion", "f"), ("attention", "A")):
        keys.press(key)
        expect(viewer.element.get_by_role("button", name=overlay, pressed=True)).to_be_visible()
        assert not any(np.array_equal(viewer.at_rest(1), layer) for layer in layers)
        layers.append(viewer.at_rest(1))


@pytest.mark.parametrize("open_editor", ["own-canvas"], indirect=True)
def test_the_browser_and_the_export_draw_the_same_motion(editor):
    names = ["flip_diagonal", "rotate_90", "jigsaw", "skew", "square_hinge", "rotate"]
    for name in [*names, "cone_mirror", "negate", "hybrid_distance", "hybrid_motion"]:
        card = card_for(view := View.parse(name))
        size = card.shape[:0:-1]
        tour = tour_of([View(), view], *size)
        move, stills = tour.moves[0], [to_image(still(card)) for still in tour.stills]
        given = [json.dumps(move, default=vars), 0.3, list(map(as_address, stills)), BACKDROP]
        frames = (
            from_address(editor.page.evaluate(_DRAW, given)),
            MoveDrawer(move, stills, size).frame(0.3),
        )
        browser, export, start = (
            np.asarray(frame.resize((64, 64), Image.Resampling.BOX), float)
            for frame in (*frames, stills[0])
        )
        assert np.abs(browser - export).mean() < np.abs(start - export).mean() / 8, name
