"""Pictures on disk: read as they come, written whole, and carrying their record."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

from anagram_core import Anagram, AnagramError, View
from anagram_core.api.records import as_png_text, record_of
from anagram_core.io import files
from anagram_core.io.files import write_new
from anagram_core.io.images import read_pixels
from anagram_core.views import VIEWS

PIXELS = torch.randint(256, (3, 32, 32), generator=torch.Generator().manual_seed(0)).byte()
RECORD = {"format": 1, "prompts": ["un café <b>", "猫"], "views": ["identity", "negate"], "seed": 3}
GREYS = np.arange(35).reshape(5, 7) * 7


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", list(VIEWS)[1:])
def test_a_saved_view_is_exactly_that_view_of_the_saved_picture(name, tmp_path):
    Anagram(PIXELS, RECORD | {"views": ["identity", VIEWS[name].name]}).save(tmp_path)
    picture = read_pixels(tmp_path / "anagram.png")
    assert picture.equal(PIXELS)
    for number, saved in enumerate(record_of(tmp_path / "anagram.png")["views"], 1):
        assert read_pixels(tmp_path / f"view-{number}.png").equal(View.parse(saved)(picture))


def test_the_picture_carries_its_record_wherever_it_goes(tmp_path):
    folder = Anagram(PIXELS, RECORD).save(tmp_path / "out")
    assert record_of((folder / "anagram.png").rename(tmp_path / "renamed.png")) == RECORD
    assert record_of(folder / "view-2.png") == {}


def test_a_picture_without_text_takes_the_record_beside_it(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "anagram.png")
    (tmp_path / "run.json").write_text(json.dumps(RECORD))
    assert record_of(tmp_path / "anagram.png") == RECORD
    (tmp_path / "run.json").write_text(json.dumps(RECORD)[:20])
    with pytest.raises(AnagramError, match=r"run\.json cannot be used"):
        record_of(tmp_path / "anagram.png")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([], "lack the format"),
        (RECORD | {"format": 99}, "a newer Anagram"),
        (RECORD | {"seed": "3"}, "seed is of the wrong type"),
        (RECORD | {"prompts": ["a duck", 7]}, "prompts is of the wrong type"),
        (RECORD | {"prompts": ["a duck"]}, "one view for each prompt"),
        (RECORD | {"views": ["identity", "sideways"]}, "There is no view"),
        (RECORD | {"views": ["identity", "uv_map:file=picture.png"]}, "no setting 'file'"),
    ],
)
def test_a_wrong_record_is_refused(record, message, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "picture.png", pnginfo=as_png_text(record))
    with pytest.raises(AnagramError, match=message):
        record_of(tmp_path / "picture.png")


@pytest.mark.parametrize(
    ("name", "mode", "levels"),
    [
        ("grey.png", "L", GREYS.astype(np.uint8)),
        ("palette.png", "P", GREYS.astype(np.uint8)),
        ("palette.gif", "P", GREYS.astype(np.uint8)),
        ("ink.tiff", "CMYK", GREYS.astype(np.uint8)),
        ("deep.png", None, (GREYS * 257).astype(np.uint16)),
        ("deep.pgm", None, (GREYS * 257).astype(np.uint16)),
        ("deep.tiff", None, (GREYS * 257).astype(">u2")),
        ("float.tiff", None, (GREYS / 255).astype(np.float32)),
    ],
)
def test_pictures_of_every_mode_and_an_odd_size_read_alike(name, mode, levels, tmp_path):
    image = Image.fromarray(levels)
    (image.convert(mode) if mode else image).save(tmp_path / name)
    assert np.array_equal(read_pixels(tmp_path / name), [GREYS] * 3)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGBA", {}), ("LA", {}), *((mode, {"transparency": 0}) for mode in ("P", "L", "I;16"))],
)
def test_what_is_transparent_is_white(mode, options, tmp_path):
    Image.new(mode, (3, 3)).save(tmp_path / "clear.png", **options)
    assert (read_pixels(tmp_path / "clear.png") == 255).all()


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.tiff", "photo.webp"])
def test_a_photograph_is_turned_as_its_camera_says(name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(GREYS.astype(np.uint8)).save(tmp_path / name, exif=exif)
    assert np.abs(read_pixels(tmp_path / name)[0].numpy() - np.rot90(GREYS, -1)).mean() < 4


def test_a_colour_profile_is_honoured_unless_it_is_damaged(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for profile, shown in ((swapped, [0, 0, 255]), (b"damaged", [255, 0, 0])):
        Image.new("RGB", (1, 1), "red").save(tmp_path / "red.png", icc_profile=profile)
        assert read_pixels(tmp_path / "red.png").flatten().tolist() == shown


def test_missing_cut_off_and_huge_pictures_are_refused(tmp_path):
    picture = Anagram(PIXELS, RECORD).save(tmp_path) / "anagram.png"
    (tmp_path / "half.png").write_bytes(picture.read_bytes()[:1500])
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    for name, message in [
        ("nothing.png", "There is no picture"),
        ("run.json", r"Save it again as PNG.* It is not a picture\.$"),
        ("half.png", "truncated"),
        ("huge.png", "more than 80 megapixels"),
    ]:
        with pytest.raises(AnagramError, match=message):
            read_pixels(tmp_path / name)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), AnagramError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_full_disk_or_ctrl_c_leaves_only_whole_files(fault, raised, tmp_path, monkeypatch):
    save = Image.Image.save

    def fail_half_way(image, path, **options):
        save(image, path, **options)
        if path.name.endswith("view-2.png"):
            os.truncate(path, 100)
            raise fault

    monkeypatch.setattr(Image.Image, "save", fail_half_way)
    with pytest.raises(raised):
        Anagram(PIXELS, RECORD).save(tmp_path)
    assert files_in(tmp_path) == ["anagram.png", "run.json", "view-1.png"]
    assert read_pixels(tmp_path / "anagram.png").equal(PIXELS)


def test_results_saved_at_the_same_moment_all_survive(tmp_path):
    anagrams = [Anagram(PIXELS, RECORD | {"seed": seed}) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda anagram: anagram.save(tmp_path), anagrams))
    assert [record_of(folder / "anagram.png")["seed"] for folder in folders] == list(range(8))


def test_a_save_that_comes_and_goes_while_another_chooses_its_folder_survives(
    tmp_path, monkeypatch
):
    def overtaken(folder):
        monkeypatch.undo()
        chosen = files.unused_folder(folder)
        Anagram(PIXELS, RECORD | {"seed": 1}).save(folder)
        return chosen

    monkeypatch.setattr(files, "unused_folder", overtaken)
    later = Anagram(PIXELS, RECORD | {"seed": 2}).save(tmp_path)
    assert [record_of(folder / "anagram.png")["seed"] for folder in (tmp_path, later)] == [1, 2]
    assert not list(tmp_path.rglob(".*"))


def test_new_files_share_the_first_name_that_is_free_for_them_all(tmp_path):
    (tmp_path / "print.svg").write_bytes(b"earlier")
    write_new(tmp_path / "print.pdf", {".pdf": b"page", ".svg": b"cuts"})
    assert files_in(tmp_path) == ["print-2.pdf", "print-2.svg", "print.svg"]
    assert (tmp_path / "print.svg").read_bytes() == b"earlier"
