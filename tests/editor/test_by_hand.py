"""A graph is built, run, saved and restored as a user does it."""

import numpy as np
from PIL import Image


def build(editor):
    editor.clear()
    add = editor.add_by_search
    loader = add("Anagram Load Pocket Model", 100, 200)
    latent = add("Empty Latent Image", 100, 350)
    view = add("Anagram Jigsaw View", 100, 520)
    first, second = add("Anagram Text Encode", 400, 200), add("Anagram Text Encode", 400, 400)
    moved = add("Anagram Set View", 400, 650)
    sampler = add("Anagram Sampler (Illusion)", 750, 200)
    decode = add("Anagram Decode", 1000, 200)
    save = add("Save Image", 1250, 200)
    preview = add("Anagram Preview", 1000, 450)
    for link in [
        (loader, 1, first, "clip"),
        (loader, 1, second, "clip"),
        (second, 0, moved, "conditioning"),
        (view, 0, moved, "view"),
        (loader, 0, sampler, "model"),
        (loader, 2, sampler, "vae"),
        (first, 0, sampler, "prompt_1"),
        (moved, 0, sampler, "prompt_2"),
        (latent, 0, sampler, "latent"),
        (sampler, 0, decode, "latent"),
        (loader, 2, decode, "vae"),
        (decode, 0, save, "images"),
        (decode, 0, preview, "picture"),
        (sampler, 0, preview, "latent"),
    ]:
        editor.wire(*link)
    editor.set(first, text="a duck", keywords="duck")
    editor.set(second, text="a rabbit")
    editor.set(view, across=2, shuffle=5)
    editor.set(latent, width=64, height=64)
    editor.set(sampler, seed=7, control_after_generate="fixed", steps=2, cfg=1.25, drafts=1)
    editor.set(preview, words="un canard | a rabbit")
    return save, preview


def test_a_graph_made_by_hand_runs_and_comes_back_from_its_file_and_its_picture(editor):
    save, preview = build(editor)
    (image,) = editor.run()[str(save)]["images"]
    picture = editor.host.base / "output" / image["filename"]
    graph, saved = editor.graph(), editor.saved()
    assert len(graph) == 10
    shown = editor.viewer(preview).at_rest(1)
    assert np.abs(shown - np.asarray(Image.open(picture), int)).max() <= 1  # Save Image truncates

    editor.start()
    editor.load(saved)
    assert editor.graph() == graph

    editor.clear()
    editor.drop(picture)
    editor.page.wait_for_function("() => app.graph.nodes.length === 10")
    assert editor.graph() == graph
