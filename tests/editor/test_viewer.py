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
    for overlay in ("fusion", "attention"):
        keys.press(overlay[0])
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
