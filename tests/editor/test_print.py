"""What the Print node saves can be fetched from the editor."""

from tests.host.graphs import Runner, empty, ksampler, uncached


def test_a_link_on_the_node_downloads_the_print(editor):
    editor.clear()
    image = editor.add_by_search("EmptyImage", 100, 200)
    view = editor.add_by_search("Anagram Cylinder Mirror View", 100, 450)
    printer = editor.add_by_search("Anagram Print", 600, 200)
    editor.wire(image, 0, printer, "picture")
    editor.wire(view, 0, printer, "view")
    editor.set(printer, filename_prefix=f"tube-{editor.vue}")
    # The newest editor drops any node's output that comes before it knows of the job.
    Runner(editor.host).queue(ksampler(steps=10_000, latent_image=uncached(empty())))
    editor.page.evaluate("app.queuePrompt(0)")
    editor.host.request("/interrupt", {})
    name = f"tube-{editor.vue}_00001_.pdf"
    with editor.page.expect_download() as download:
        editor.page.get_by_role("link", name=name).click()
    assert download.value.path().read_bytes() == (editor.host.base / "output" / name).read_bytes()
