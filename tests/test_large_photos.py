"""The memory that `animate` and `print` take for a photo follows the result, not the photo."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from anagram_core.io.images import from_image, to_image
from anagram_core.render.stills import stills_of
from anagram_core.views import View

_GROWTH = """
import resource, sys, av, torch
from anagram_core.cli import main
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
before = peak()
assert main(sys.argv[1:]) == 0
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems count memory in other units.")
@pytest.mark.parametrize("command", [["animate", "--size", "128"], ["print"]], ids=str)
def test_a_photo_of_36_megapixels_takes_little_more_than_itself(tmp_path, command):
    Image.new("RGB", (6000, 6000), "teal").save(photo := tmp_path / "photo.jpg")
    views = ["--view", "jigsaw", "--view", "cone_mirror", "--view", "hybrid_distance"]
    # The shell keeps the child's peak from starting at this process's.
    line = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", _GROWTH, *command, photo, *views]
    assert int(subprocess.check_output(line).split()[-1]) < 600e6


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("jigsaw:across=5", (1500, 1500)),
        ("patch_permute:patches=7+inner_circle:turns=1", (1680, 1120)),
        ("cylinder_mirror", (1200, 1500)),
    ],
)
def test_a_shrunk_picture_gives_the_view_of_the_whole_one(name, size):
    coarse = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    picture, view = Image.fromarray(coarse).resize(size), View.parse(name)
    small = size[0] // 10, size[1] // 10
    whole = to_image(view(from_image(picture))).resize(small, Image.Resampling.LANCZOS)
    (still,) = stills_of(picture, [view], small)
    assert np.abs(np.asarray(still, int) - whole).mean() < 1
