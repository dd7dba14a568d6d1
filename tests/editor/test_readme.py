"""The README's first screen shows the product at work."""

import re

from PIL import Image

from benchmarks.host import ROOT


def test_the_first_screen_has_an_animation_and_the_graph():
    first_screen = "\n".join((ROOT / "README.md").read_text("utf-8").splitlines()[:25])
    shown = re.findall(r"docs/images/[\w.-]+", first_screen)
    assert "docs/images/graph.png" in shown
    assert any(getattr(Image.open(ROOT / path), "n_frames", 1) > 20 for path in shown)
