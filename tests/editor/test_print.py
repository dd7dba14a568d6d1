"""What the Print node saves can be fetched from the editor."""


def test_a_link_on_the_node_downloads_the_print(editor):
    editor.clear()
    stock = editor.host.request("/object_info/EmptyImage")["EmptyImage"]
    image = editor.add_by_search(stock["display_name"], 100, 200)  # hosts name it differently
    view = editor.add_by_search("Anagram Cylinder Mirror View", 100, 450)
    printer = editor.add_by_search("Anagram Print", 600, 200)
    editor.wire(image, 0, printer, "picture")
    editor.wire(view, 0, printer, "view")
    editor.set(printer, filename_prefix=f"tube-{editor.vue}")
    (file,) = editor.run()[str(printer)]["files"]
    name = file["filename"]
    with editor.page.expect_download() as download:
        editor.page.get_by_role("link", name=name).click()
    assert download.value.path().read_bytes() == (editor.host.base / "output" / name).read_bytes()
