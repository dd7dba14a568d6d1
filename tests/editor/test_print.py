"""What Print and Animate save can be fetched from the editor, and an animation plays there."""

import re

from playwright.sync_api import expect


def wired(editor, name):
    editor.clear()
    stock = editor.host.request("/object_info/EmptyImage")["EmptyImage"]
    image = editor.add_by_search(stock["display_name"], 100, 200)  # hosts name it differently
    view = editor.add_by_search("Anagram Cylinder Mirror View", 100, 450)
    output = editor.add_by_search(name, 600, 200)
    editor.wire(image, 0, output, "picture")
    editor.wire(view, 0, output, "view")
    editor.set(image, width=64, height=64, color=0x4080C0)
    return image, output


def assert_downloads(editor, file):
    with editor.page.expect_download() as download:
        editor.page.get_by_role("link", name=file["filename"]).click()
    saved = editor.host.base / "output" / file["subfolder"] / file["filename"]
    assert download.value.path().read_bytes() == saved.read_bytes()
    return saved


def test_a_link_on_the_node_downloads_the_print_under_its_filled_in_name(editor):
    _, printer = wired(editor, "Anagram Print")
    prefix = f"%date:yyyy-MM-dd%/{editor.vue}-%width%-%EmptyImage.height%"
    editor.set(printer, filename_prefix=prefix)
    (file,) = editor.run()[str(printer)]["files"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", file["subfolder"])
    assert file["filename"] == f"{editor.vue}-64-64_00001_.pdf"
    assert any(prefix in node["widgets_values"] for node in editor.saved()["nodes"])
    assert_downloads(editor, file)


def test_the_player_plays_the_latest_run_in_any_format_and_the_whole_batch(editor):
    image, animate = wired(editor, "Anagram Animate")
    editor.set(image, batch_size=2)
    editor.set(animate, size=64, fps=5, filename_prefix=f"play-{editor.vue}")
    movie = editor.page.locator(".anagram-movie")
    for format in ("mp4", "webp", "gif"):
        editor.set(animate, format=format)
        files = editor.run()[str(animate)]["files"]
        assert len(files) == 2
        for file in files:
            expect(movie).to_have_attribute("src", re.compile(file["filename"]))
            editor.page.wait_for_function(
                "movie => movie.currentTime > 0 || movie.naturalWidth === 64",
                arg=movie.element_handle(),
            )
            saved = assert_downloads(editor, file)
            editor.page.get_by_title("The next picture").click()
        editor.photograph(f"player-{format}")

    for file in files:  # the next run takes the same names
        saved.with_name(file["filename"]).unlink()
    editor.set(animate, size=96)
    editor.run()
    expect(movie).to_have_js_property("naturalWidth", 96)
    editor.set(animate, format="frames only")
    editor.run()
    expect(editor.page.get_by_text("No file was saved")).to_be_visible()
    assert editor.page.locator(".anagram-link").count() == 0
