"""The Animate and Preview nodes, and the test card's route. tests/editor has the viewer itself."""

import json

import numpy as np
import pypdfium2
import pytest
import torch
from PIL import Image

from benchmarks.host import HostError
from tests.host.graphs import POCKET, empty, node, sampler, uncached, view
from tests.test_transparency import logo

LATENT = sampler(latent=empty(batch=2), preset="average", optimizer=None)
DECODED = node("AnagramDecode", latent=LATENT, vae=POCKET[2])
ANIMATE = node("AnagramAnimate", picture=DECODED, latent=LATENT, size=64, fps=5, hold=0.2)
PREVIEW = node("AnagramPreview", picture=DECODED, latent=LATENT)


def show_of(run, preview):
    folder = run.host.base / "temp" / "anagram"
    return json.loads((folder / run.shown(preview)["anagram"][0]).read_bytes()), folder


def test_the_frames_of_a_batch_pass_through_each_picture_s_exact_views(run):
    animate = ANIMATE.changed(format="frames only", captions=False)
    frames, fps, views = run(animate, animate[1], DECODED[1])
    assert fps == 5
    assert torch.allclose(frames[:: len(frames) // 4], views, atol=1 / 255)


@pytest.mark.parametrize("format", ["webp", "gif", "mp4"])
def test_each_picture_gets_a_file(run, format):
    files = run.shown(ANIMATE.changed(format=format, filename_prefix="reveals/one"))["files"]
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
    show, folder = show_of(run, preview)
    assert show["captions"] == ["day", "negate"]
    plain, negative = (Image.open(folder / name) for name in show["pictures"][1]["stills"])
    assert negative.tobytes() == bytes(255 - value for value in plain.tobytes())


JUDGED = node("AnagramScore", judge=node("AnagramJudgeLoader"), picture=DECODED, latent=LATENT)


@pytest.mark.parametrize(
    "picture",
    [
        DECODED,
        node("VAEDecode", samples=LATENT, vae=POCKET[2]),
        node("ImageScaleBy", image=DECODED, scale_by=2.0),
        node("AnagramPickBest", scores=JUDGED),
    ],
    ids=lambda picture: picture.kind,
)
def test_a_picture_alone_is_shown_in_the_views_that_it_was_painted_for(run, picture):
    show, folder = show_of(run, node("AnagramPreview", picture=picture))
    assert show["captions"] == ["a duck", "a rabbit"]
    upright, flipped = (Image.open(folder / name) for name in show["pictures"][0]["stills"])
    assert np.array_equal(flipped, np.flipud(upright))


@pytest.mark.parametrize("kind", ["AnagramPreview", "AnagramAnimate", "AnagramPrint"])
def test_wrong_wiring_is_refused_before_any_sampling(run, kind):
    failing = sampler(latent=uncached(empty()), prompt_2=LATENT.inputs["prompt_1"])
    picture = DECODED.changed(latent=failing)
    for inputs, message in [
        ({"picture": picture}, "same view"),  # this one gets as far as sampling
        ({"picture": node("ImageCrop", image=picture)}, "Connect either"),
        ({"picture": picture, "latent": failing, "view": view("negate")}, "Connect either"),
        ({"picture": picture, "view": view("negate"), "words": "one"}, "but 1 captions"),
    ]:
        with pytest.raises(HostError, match=message):
            run.shown(node(kind, **inputs))


def loaded(run, name, image):
    (run.host.base / "input").mkdir(exist_ok=True)
    image.save(run.host.base / "input" / name)
    return node("LoadImage", image=name)


@pytest.mark.parametrize("wiring", ["alone", "scaled", "with its mask", "four channels"])
@pytest.mark.parametrize(("ink", "ground"), [("black", 255), ("white", 0)])
def test_a_logo_on_a_clear_ground_is_seen(run, wiring, ink, ground):
    file = loaded(run, f"{ink}-logo.png", logo(ink, hidden=(255 - ground,) * 3))
    inputs = {
        "alone": {"picture": file},
        "scaled": {"picture": node("ImageScaleBy", image=file, scale_by=2.0)},
        "with its mask": {"picture": node("ImageCrop", image=file), "transparency": file[1]},
        "four channels": {"picture": node("JoinImageWithAlpha", image=file, alpha=file[1])},
    }[wiring] | {"view": view("flip_vertical")}
    show, folder = show_of(run, node("AnagramPreview", **inputs))
    frames = run(ANIMATE.changed(**inputs, latent=None, format="frames only", captions=False))
    (pdf,) = run.shown(node("AnagramPrint", **inputs))["files"]
    (page,) = pypdfium2.PdfDocument(run.host.base / "output" / pdf["filename"])
    printed = next(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])).get_bitmap().to_numpy()
    still = np.asarray(Image.open(folder / show["pictures"][0]["stills"][0]))
    for seen in (still, 255 * frames[0].numpy(), printed):
        middle = len(seen) // 2
        assert (seen[1, 1, 0], seen[middle, middle, 0]) == (ground, 255 - ground)


def test_set_picture_too_takes_the_mask_of_its_load_image(run):
    file = loaded(run, "own-logo.png", logo("black"))
    own = node("AnagramSetPicture", conditioning=LATENT.inputs["prompt_2"], image=file)
    opaque = own.changed(transparency=node("SolidMask", value=0.0))
    alone, wired, black = run(
        *(
            DECODED.changed(latent=LATENT.changed(prompt_2=each, vae=POCKET[2]))
            for each in (own, own.changed(transparency=file[1]), opaque)
        )
    )
    assert torch.equal(alone, wired)
    assert alone.mean() > black.mean() + 0.1


def test_what_is_clear_is_never_lost_in_silence(run):
    file = loaded(run, "cropped-logo.png", logo("black"))
    cropped = node("ImageScale", image=file, width=64, height=32, crop="center")
    preview = node("AnagramPreview", picture=cropped, view=view("negate"))
    own = node("AnagramSetPicture", conditioning=LATENT.inputs["prompt_2"], image=cropped)
    for action, graph in (run.shown, preview), (run, own):
        with pytest.raises(HostError, match=r"cropped-logo\.png has clear parts.*Join Image"):
            action(graph)
    joined = cropped.changed(image=node("JoinImageWithAlpha", image=file, alpha=file[1]))
    opaque = cropped.changed(image=loaded(run, "opaque.png", Image.new("RGBA", (8, 8), "white")))
    for picture in joined, opaque:
        show, folder = show_of(run, preview.changed(picture=picture))
        assert Image.open(folder / show["pictures"][0]["stills"][0]).getpixel((0, 0)) == (255,) * 3


def test_a_mask_from_the_mask_editor_makes_no_hole(run):
    file = loaded(run, "clipspace-painted-masked-1.png", logo("red", hidden=(0, 0, 255)))
    show, folder = show_of(run, node("AnagramPreview", picture=file, view=view("negate")))
    assert Image.open(folder / show["pictures"][0]["stills"][0]).getpixel((0, 0)) == (0, 0, 255)


@pytest.mark.parametrize(
    ("output", "size"),
    [
        (ANIMATE.changed(size=96, captions=False), "96x96"),
        (node("AnagramPrint", picture=DECODED), "64x64"),
    ],
)
def test_a_prefix_is_filled_in_as_save_image_does(run, output, size):
    files = run.shown(output.changed(filename_prefix="%width%x%height%/%batch_num%"))["files"]
    names = [f"{file['subfolder']}/{file['filename'].split('.')[0]}" for file in files]
    assert names == [f"{size}/0_00001_", f"{size}/1_00001_"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (ANIMATE.changed(fps=50, hold=8), "the limit is 1500"),  # one picture's would fit
        (ANIMATE.changed(filename_prefix="../outside"), "outside the output folder"),
        (ANIMATE.changed(words="a | b | c"), "2 views, but 3 captions"),
        (node("AnagramPrint", picture=DECODED[1], latent=LATENT), "4 pictures, but the latent"),
        (PREVIEW.changed(view=view("negate")), "Connect either"),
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
