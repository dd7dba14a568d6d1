"""The Animate and Preview nodes, and the test card's route. tests/editor has the viewer itself."""

import json

import pytest
import torch
from PIL import Image

from benchmarks.host import HostError
from tests.host.graphs import POCKET, empty, node, sampler, view

LATENT = sampler(latent=empty(batch=2), preset="average", optimizer=None)
DECODED = node("AnagramDecode", latent=LATENT, vae=POCKET[2])
ANIMATE = node("AnagramAnimate", picture=DECODED, latent=LATENT, size=64, fps=5, hold=0.2)
PREVIEW = node("AnagramPreview", picture=DECODED, latent=LATENT)


def test_the_frames_of_a_batch_pass_through_each_picture_s_exact_views(run):
    animate = ANIMATE.changed(format="frames only", captions=False)
    frames, fps, views = run(animate, animate[1], DECODED[1])
    assert fps == 5
    assert torch.allclose(frames[:: len(frames) // 4], views, atol=1 / 255)


@pytest.mark.parametrize("format", ["webp", "gif", "mp4"])
def test_each_picture_gets_a_file(run, format):
    files = run.shown(ANIMATE.changed(format=format, filename_prefix="reveals/one"))["images"]
    saved = (run.host.base / "output" / "reveals").glob(f"*.{format}")
    assert sorted(path.name for path in saved) == [file["filename"] for file in files]
    assert len(files) == 2


def test_the_host_s_own_video_nodes_take_the_frames(run):
    animate = ANIMATE.changed(format="frames only")
    video = node("CreateVideo", images=animate, fps=animate[1])
    save = node("SaveVideo", video=video, filename_prefix="stock", format="mp4")
    (file,) = run.shown(save.changed(**{"format.codec": "h264"}))["images"]
    assert (run.host.base / "output" / file["filename"]).stat().st_size > 1000


def test_the_preview_takes_any_picture_with_a_view(run):
    preview = PREVIEW.changed(latent=None, view=view("negate"), words="day | ")
    folder = run.host.base / "temp" / "anagram"
    show = json.loads((folder / run.shown(preview)["anagram"][0]).read_bytes())
    assert show["captions"] == ["day", "negate"]
    plain, negative = (Image.open(folder / name) for name in show["pictures"][1]["stills"])
    assert negative.tobytes() == bytes(255 - value for value in plain.tobytes())


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (ANIMATE.changed(fps=50, hold=8), "the limit is 1500"),  # one picture's would fit
        (ANIMATE.changed(filename_prefix="../outside"), "outside the output folder"),
        (ANIMATE.changed(words="a | b | c"), "2 views, but 3 captions"),
        (PREVIEW.changed(latent=None), "Connect either"),
        (PREVIEW.changed(picture=DECODED[1]), "not its views"),
    ],
)
def test_mistakes_are_named(run, wrong, message):
    with pytest.raises(HostError, match=message):
        run.shown(wrong)


@pytest.mark.parametrize("chain", [7, [{"node": "AnagramSampler", "values": {}}], [{}]])
def test_the_test_card_s_route_takes_only_view_nodes(host, chain):
    with pytest.raises(HostError, match="not a chain of view nodes"):
        host.request("/anagram/test_card", chain)
