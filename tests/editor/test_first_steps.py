"""What a new user does first: other prompts, other settings, and a mistake or two."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks.host import ROOT, HostError
from benchmarks.workflows import graph_of, inputs_of, shipped

OVERRIDES = ["steps", "cfg", "drafts", "independence"]
UNSET, MATCH, PUBLISHED = [0, 0, 0, -1], [4, 2.5, 38, 0.4], [4, 1.5, 1, 0]
_SHOWS = """([names, values]) => {
    const graphs = [app.graph, ...app.graph.subgraphs.values()];
    const [{widgets}] = graphs.flatMap(graph => graph.findNodesByType("AnagramSampler"));
    return names.every((name, at) => widgets.find(w => w.name === name).value === values[at]);
}"""
_WIDGET_ON_CANVAS = """([id, name]) => {
    const node = app.graph.getNodeById(id), widget = node.widgets.find(w => w.name === name);
    const box = app.canvas.canvas.getBoundingClientRect();
    const [x, y] = app.canvas.ds.convertOffsetToCanvas(
        [node.pos[0] + node.size[0] - 25, node.pos[1] + widget.last_y + 10]);
    return [box.left + x, box.top + y];
}"""


def opened(editor, name):
    editor.load(shipped(name))
    return editor.ids("AnagramSampler")[0]


def assert_overrides(editor, shown, stored):
    editor.page.wait_for_function(_SHOWS, arg=[OVERRIDES, shown], timeout=10_000)
    saved = graph_of(editor.saved(), editor.host.request("/object_info"))
    for graph in editor.graph(), saved:
        assert [inputs_of(graph, "AnagramSampler")[name] for name in OVERRIDES] == stored


def click_up(editor, node, name):
    page = editor.page
    if not editor.vue:
        return page.mouse.click(*page.evaluate(_WIDGET_ON_CANVAS, [node, name]))
    label = page.locator(f'[data-node-id="{node}"]').get_by_text(name, exact=True).last
    buttons = label.locator("xpath=ancestor::*[.//button][1]").locator("button").all()
    return max(buttons, key=lambda button: button.bounding_box()["x"]).click()


def retype(editor, old, new):
    """Letter by letter, as the keywords must outlast the half-typed prompts."""
    boxes = editor.page.locator("textarea:visible")
    editor.page.wait_for_function(
        "old => [...document.querySelectorAll('textarea')].some(box => box.value === old)", arg=old
    )
    next(box for box in boxes.all() if box.input_value() == old).select_text()
    editor.page.keyboard.type(new)


def prompts(editor):
    nodes = (node for node in editor.graph().values() if node["class_type"] == "AnagramTextEncode")
    return [(node["inputs"]["text"], node["inputs"]["keywords"]) for node in nodes]


def test_a_released_workflow_runs_with_other_prompts(editor):
    editor.load(json.loads((ROOT / "tests/saved/0.1.0/workflows/pocket.json").read_bytes()))
    retype(editor, "a cat", "a duck")
    retype(editor, "a car", "a rabbit")
    assert prompts(editor) == [("a duck", "duck"), ("a rabbit", "rabbit")]
    if editor.vue:
        editor.page.wait_for_function(
            "() => [...document.querySelectorAll('input')].some(box => box.value === 'rabbit')"
        )
    editor.lighten()
    assert editor.run()[str(editor.ids("SaveImage")[0])]["images"]


def test_keywords_follow_their_prompt(editor):
    opened(editor, "sdxl_turbo")
    node = editor.ids("AnagramTextEncode")[1]
    for keywords, text, expected in [
        ("horse", "an oil painting of a (sea lion:1.2)", "sea lion"),
        ("horse", "a Horse, running", "horse"),
        ("horse, oil", "an oil painting of an owl", "oil, owl"),
        ("horse", "a sketch of a duck", ""),
        ("horse", "an oil painting of a {duck|cat}", ""),
        ("hrose", "an oil painting of a duck", "hrose"),
        ("", "an oil painting of a duck", ""),
    ]:
        editor.set(node, text="an oil painting of a horse", keywords=keywords)
        editor.set(node, text=text)
        assert prompts(editor)[1][1] == expected, text


def test_the_widgets_show_the_values_in_force(editor):
    opened(editor, "sdxl_turbo")
    assert_overrides(editor, PUBLISHED, UNSET)
    sampler = opened(editor, "pocket")
    assert_overrides(editor, MATCH, UNSET)
    click_up(editor, sampler, "cfg")
    assert_overrides(editor, [4, 2.55, 38, 0.4], [0, 2.55, 0, -1])
    editor.set(sampler, steps=-3, independence=0)
    editor.load(editor.saved())
    assert_overrides(editor, [1, 2.55, 38, 0], [1, 2.55, 0, 0])
    editor.set(sampler, preset="published")
    assert_overrides(editor, PUBLISHED, UNSET)


@pytest.mark.parametrize("kind", ["AnagramPocketLoader", "AnagramSampler"])
def test_the_values_are_the_model_s_across_a_subgraph(editor, kind):
    opened(editor, "pocket")
    editor.page.evaluate(
        "kind => void app.graph.convertToSubgraph(new Set(app.graph.findNodesByType(kind)))", kind
    )
    editor.load(editor.saved())
    editor.page.wait_for_function(_SHOWS, arg=[OVERRIDES, MATCH], timeout=10_000)
    assert [inputs_of(editor.graph(), "AnagramSampler")[name] for name in OVERRIDES] == UNSET


def test_a_notice_is_shown_whole_until_the_next_run(editor):
    sampler = opened(editor, "pocket")
    (latent,), (view,) = editor.ids("EmptyLatentImage"), editor.ids("AnagramView")
    notices = editor.page.locator(".anagram-notices")
    editor.lighten()
    editor.set(latent, width=512, height=512)
    editor.set(sampler, seed=1 + editor.vue)  # an older host does not repeat a cached notice
    (text,) = editor.run()[str(sampler)]["text"]
    expect(notices).to_contain_text(text)
    expect(notices).to_be_in_viewport(ratio=1)
    assert notices.evaluate("panel => panel.scrollHeight <= panel.clientHeight")
    editor.photograph("notice")

    editor.lighten()
    editor.run()
    expect(notices).to_have_count(0)

    editor.set(view, kind="identity")
    with pytest.raises(HostError):
        editor.run()
    expect(notices).to_contain_text("an Anagram View to Anagram Set View")
    editor.photograph("refusal")
    editor.page.keyboard.press("Escape")  # older editors open a dialog too
    notices.get_by_label("Close").click()
    expect(notices).to_have_count(0)
    editor.faults.clear()  # the editor may log the refusal


def test_a_search_for_illusion_finds_the_sampler(editor):
    editor.clear()
    editor.page.mouse.dblclick(400, 300)
    editor.page.wait_for_function("() => document.activeElement.tagName === 'INPUT'")
    editor.page.keyboard.insert_text("illusion")
    expect(editor.page.get_by_text("Anagram Sampler (Illusion)").first).to_be_visible()
