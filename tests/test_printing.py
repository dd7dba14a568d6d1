"""Prints, measured as PDFium draws them."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
import torch

from anagram_core import Anagram, View
from anagram_core.cli import main
from anagram_core.io.images import to_image
from anagram_core.render.directions import title_of
from anagram_core.render.marks import Marks
from anagram_core.render.printing import PrintSettings, printed
from anagram_core.views import VIEWS

DOTS = 5  # a millimetre
RED = torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1).expand(3, 64, 64)


def files_for(view, pixels=RED, captions=("", ""), **settings):
    views = [View(), View.parse(view)]
    return printed(to_image(pixels), views, captions, PrintSettings(**settings))


def pictures_on(pdf):
    """For each page with a large red picture, that picture: True where it is red."""
    found = []
    for page in pypdfium2.PdfDocument(pdf):
        drawn = np.asarray(page.render(DOTS * 25.4 / 72).to_pil().convert("RGB"))
        red = (drawn == (255, 0, 0)).all(-1)
        rows = np.flatnonzero(red.sum(1) > 85 * DOTS)  # wider than the key
        if rows.size:
            columns = np.flatnonzero(red[rows].any(0))
            found.append(red[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    return found


def words_in(pdf):
    return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(pdf))


def length(strokes):
    return sum(np.linalg.norm(np.diff(stroke, axis=0), axis=1).sum() for stroke in strokes)


@pytest.mark.parametrize(("paper", "points"), [("A4", (595.3, 841.9)), ("Letter", (612, 792))])
def test_a_print_is_one_sheet_at_true_size(paper, points):
    files = files_for("cylinder_mirror:picture_mm=180", paper=paper)
    (page,) = pypdfium2.PdfDocument(files[".pdf"])
    assert page.get_size() == pytest.approx(points, abs=0.1)
    (picture,) = pictures_on(files[".pdf"])
    assert np.divide(picture.shape, DOTS) == pytest.approx((180, 180), abs=0.5)
    assert ".svg" not in files


@pytest.mark.parametrize(
    ("view", "centre", "diameter", "advice"),
    [
        ("cone_mirror", (90, 90), 60, "52 mm tall"),
        ("cylinder_mirror", (90, 60), 50, "lower edge"),
        ("rotate_90+negate+cylinder_mirror", (60, 90), 50, "right edge"),
    ],
)
def test_the_footprint_is_where_the_mirror_stands(view, centre, diameter, advice):
    pdf = files_for(view)[".pdf"]
    marked = np.argwhere(~pictures_on(pdf)[0])[:, ::-1] / DOTS
    assert np.linalg.norm(marked - centre, axis=1) == pytest.approx(diameter / 2, abs=0.6)
    assert advice in words_in(pdf)
    x, y = centre
    assert (
        not View.parse(view)
        .carry_back(torch.ones(180, 180))[y - 15 : y + 15, x - 15 : x + 15]
        .any()
    )


def test_the_svg_cuts_where_the_pdf_draws_and_where_pieces_meet():
    files = files_for("flip_vertical+jigsaw", width_mm=128)
    svg = ElementTree.fromstring(files[".svg"])
    assert (svg.get("width"), svg.get("viewBox")) == ("128mm", "0 0 128 128")
    points = np.array([at.split(",") for cut in svg for at in cut.get("points").split()], float)
    inner = (points[((points > 1) & (points < 127)).all(1)] * DOTS).round().astype(int)
    (picture,) = pictures_on(files[".pdf"])
    owners = View.parse("jigsaw").steps[0].owners(128 * DOTS, 128 * DOTS)[::-1]
    assert len(inner) > 1000
    for x, y in inner:
        assert not picture[y - 3 : y + 2, x - 3 : x + 2].all()
        assert np.ptp(owners[y - 2 : y + 2, x - 2 : x + 2]) > 0
    assert pictures_on(files_for("jigsaw", lines=False)[".pdf"])[0].all()


@pytest.mark.parametrize(
    ("names", "sides"),
    [
        (["square_hinge:squares=4"], 10),
        (["patch_permute:seed=1", "patch_permute:seed=2", "square_hinge:squares=2"], 10),
        (["skew:strips=4"], 5 + 2 + 3 / 4),
        (["inner_circle:diameter=0.5"], 4 + np.pi / 2),
    ],
)
def test_no_line_is_cut_twice(names, sides):
    marks = Marks.of([View.parse(name) for name in names], (96, 96), 100)
    assert length(marks.cuts) == pytest.approx(100 * sides, rel=1e-4)


def test_the_picture_is_printed_the_right_way_round():
    pixels = RED.clone()
    pixels[:, :16, :8] = 0
    (picture,) = pictures_on(files_for("rotate_90", pixels, width_mm=128)[".pdf"])
    assert np.argwhere(~picture).mean(0) / DOTS == pytest.approx((16, 8), abs=2)


def test_a_large_print_is_spread_over_sheets():
    parts = pictures_on(files_for("rotate_180", width_mm=300)[".pdf"])
    assert np.array([part.shape for part in parts]) / DOTS == pytest.approx(
        np.full((4, 2), 150), abs=0.5
    )


def test_a_chain_that_cannot_all_be_marked_says_so():
    assert "what follows its jigsaw is not marked" in words_in(files_for("jigsaw+skew")[".pdf"])


def test_a_caption_cannot_change_the_page():
    plain, odd = (
        files_for("jigsaw", captions=("", words)) for words in ("", ") Tj \\ endstream </svg> é")
    )
    assert words_in(odd[".pdf"]) == words_in(plain[".pdf"])
    assert odd[".pdf"] != plain[".pdf"]
    assert odd[".svg"] == plain[".svg"]


def saved(folder, *views):
    record = {"format": 1, "prompts": ["a"] * (len(views) + 1), "views": ["identity", *views]}
    return str(Anagram(RED, record).save(folder))


def test_the_command_prints_a_saved_picture_and_keeps_earlier_prints(tmp_path):
    folder = saved(tmp_path, "jigsaw")
    assert main(["print", folder]) == main(["print", folder, "--view", "cone_mirror"]) == 0
    names = sorted(path.name for path in tmp_path.glob("print*"))
    assert names == ["print-2.pdf", "print.pdf", "print.svg"]
    assert "mirror cone" in words_in(tmp_path / "print-2.pdf")


@pytest.mark.parametrize(
    ("views", "arguments", "message"),
    [
        (["cone_mirror"], ["--width-mm", "100"], "only on a print 180 mm wide"),
        (["cone_mirror", "cylinder_mirror:picture_mm=150"], [], "different sizes"),
        (["jigsaw"], ["--width-mm", "nan"], "width_mm must be a number"),
        (["jigsaw"], ["--width-mm", "3"], "from 10 to 2000 mm"),
        (["jigsaw"], ["--out", "print.png"], "End it in .pdf"),
        (["jigsaw"], ["--view", "jigsaw:across=5"], "divide by 5"),
    ],
)
def test_a_print_that_would_not_work_is_refused(views, arguments, message, tmp_path, capsys):
    assert main(["print", saved(tmp_path, *views), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("print*"))


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("identity", "As printed"),
        ("rotate_90", "Turned right"),
        ("flip_diagonal", "In a mirror"),
        ("rotate:degrees=-30", "Turned 30° left"),
        ("jigsaw+skew+hybrid_distance", "Rearranged, from far away"),
    ],
)
def test_the_key_says_how_to_see_a_view(name, title):
    assert title_of(View.parse(name)) == title


@pytest.mark.parametrize(
    ("words", "quarters"),
    [("Hold the print", 0), ("to the right", 1), ("upside down", 2), ("to the left", 3)],
)
def test_the_directions_for_a_flip_give_that_flip(words, quarters):
    grid = torch.arange(4).view(2, 2)
    in_the_mirror = grid.rot90(-quarters).fliplr()
    flips = (name for name in VIEWS if name.startswith("flip"))
    (name,) = (name for name in flips if VIEWS[name](grid).equal(in_the_mirror))
    (note,) = (line for line in words_in(files_for(name)[".pdf"]).splitlines() if "mirror" in line)
    assert words in note


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("rotate_180", False),
        ("jigsaw+flip_vertical", True),
        ("flip_vertical+skew+flip_vertical", False),
    ],
)
def test_only_a_mirror_image_asks_for_a_mirror(name, needs):
    assert ("flat mirror" in words_in(files_for(name)[".pdf"])) == needs


@pytest.mark.parametrize(("command", "file"), [("print", "print.pdf"), ("animate", "reveal.gif")])
def test_a_folder_means_the_picture_that_was_last_saved_there(tmp_path, capsys, command, file):
    def taken():
        assert main([command, str(tmp_path), *["--size", "64"] * (command == "animate")]) == 0
        return capsys.readouterr().out.strip()

    for _ in range(10):
        saved(tmp_path, "rotate_90")
    (tmp_path / "run-11").mkdir()  # as a run that failed leaves it
    assert taken() == str(tmp_path / "run-10" / file)
    shutil.rmtree(tmp_path / "run-2")
    assert str(Path(saved(tmp_path, "rotate_90"), file)) == taken()
    for seed in (1, 2):
        saved(tmp_path / "run-13" / f"seed-{seed}", "rotate_90")
    assert main([command, str(tmp_path)]) == 2
    assert str(tmp_path / "run-13" / "seed-1") in capsys.readouterr().err
