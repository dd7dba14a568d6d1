"""Every shipped workflow is offered, opens cleanly and runs."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from benchmarks.workflows import PREFIX, SHIPPED, graph_of, shipped
from tests.workflow_runs import assert_finished


def overlap(one, other):
    return all(
        one[start] < other[start] + other[length] and other[start] < one[start] + one[length]
        for start, length in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize("name", SHIPPED)
def test_a_workflow_opens_with_every_value_and_link_and_runs(editor, name):
    editor.load(shipped(name))
    schemas = editor.host.request("/object_info")
    assert editor.graph() == graph_of(shipped(name), schemas)
    editor.lighten()
    assert_finished(editor.run(), editor.graph(), schemas)
    for preview in editor.ids("AnagramPreview"):
        assert editor.viewer(preview).at_rest(1).std() > 1
    boxes = editor.boxes()
    assert not [(a, b) for a, b in combinations(boxes, 2) if overlap(boxes[a], boxes[b])]


def test_a_search_in_the_template_browser_offers_them_with_thumbnails(editor):
    page = editor.page
    page.evaluate("void app.extensionManager.command.execute('Comfy.BrowseTemplates')")
    dialog = page.get_by_role("dialog")
    dialog.get_by_placeholder("Search").first.fill("anagram")
    ours = dialog.locator(f'[data-testid^="template-workflow-{PREFIX}"]')
    page.wait_for_timeout(1000)  # the search waits for a pause in the typing
    expect(ours).to_have_count(len(SHIPPED))
    for name in SHIPPED:
        thumbnail = dialog.locator(f'[data-testid="template-workflow-{PREFIX}{name}"]')
        thumbnail.scroll_into_view_if_needed()
        expect(thumbnail.locator("img").first).to_have_js_property("naturalWidth", 400)
    editor.photograph("templates")
    dialog.locator('[data-testid="template-workflow-anagram_pocket"]').click()
    page.wait_for_function("() => app.graph.findNodesByType('AnagramPocketLoader').length")
    expect(dialog).to_have_count(0)
