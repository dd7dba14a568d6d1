"""The editor shows which pictures won."""

from benchmarks.workflows import shipped


def test_pick_best_shows_its_sheet(editor):
    editor.load(shipped("best_of_n"))
    editor.lighten()
    (node,) = editor.ids("AnagramPickBest")
    (sheet,) = editor.run()[str(node)]["images"]
    editor.page.wait_for_function(
        """([id, name]) => [...document.images, ...(app.graph.getNodeById(id).imgs ?? [])]
            .some(image => image.src.includes(name) && image.naturalWidth)""",
        arg=[node, sheet["filename"]],
    )
