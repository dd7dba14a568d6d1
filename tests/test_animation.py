"""Every kind of view moves smoothly to exactly itself, and the files play."""

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from anagram_core.api.results import Anagram
from anagram_core.cli import main
from anagram_core.errors import AnagramError
from anagram_core.io.images import to_image
from anagram_core.render.animation import Animation, Reveal
from anagram_core.render.frames import BACKDROP, MoveDrawer
from anagram_core.render.lettering import length, wrapped
from anagram_core.render.motion import tour_of
from anagram_core.views import VIEWS, View

SIDE = 64
MOVING = [name for name in VIEWS if name != "identity"]
GEOMETRIC = [name for name in MOVING if VIEWS[name].only_moves]


def smooth(height=SIDE, width=SIDE):
    coarse = torch.rand(1, 3, 5, 5, generator=torch.Generator().manual_seed(0))
    return (255 * torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear"))[
        0
    ].byte()


def frames_of(names, pixels, prompts=None, **settings):
    views, (height, width) = [View.parse(name) for name in names], pixels.shape[1:]
    reveal = Reveal(**{"size": max(height, width), "fps": 10, "hold": 0.1} | settings)
    animation = Animation((width, height), views, prompts or [""] * len(views), reveal)
    frames = [np.asarray(frame) for frame in animation.frames(to_image(pixels))]
    assert len(frames) == len(animation)
    return frames


def seen(name, pixels):
    return np.asarray(to_image(View.parse(name)(pixels)))


def distance(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float))


def drawer_of(name, pixels):
    tour = tour_of([View(), View.parse(name)], SIDE, SIDE)
    return MoveDrawer(
        tour.moves[0], [to_image(still(pixels)) for still in tour.stills], (SIDE, SIDE)
    )


@pytest.mark.parametrize("name", [*MOVING, "rotate_90+jigsaw:across=2+negate+hybrid_color"])
def test_the_way_ends_exactly_on_the_view_and_loops(name):
    frames = frames_of(["identity", name], pixels := smooth())
    assert np.array_equal(frames[0], seen("identity", pixels))
    assert np.array_equal(frames[len(frames) // 2 - 1], seen(name, pixels))
    assert np.array_equal(frames[-1], frames[0])


@pytest.mark.parametrize("name", GEOMETRIC)
def test_the_pieces_arrive_by_themselves_without_the_closing_fade(name):
    drawer = drawer_of(name, pixels := smooth())
    drawer.end = Image.new("RGB", (SIDE, SIDE))
    object.__setattr__(drawer.move.keys[-1], "blend", 0)
    shown = VIEWS[name].carry(torch.ones(SIDE, SIDE)).numpy() > 0.5
    assert np.percentile(distance(drawer.frame(1), seen(name, pixels))[shown], 90) < 8
    assert distance(drawer.frame(0.001), seen("identity", pixels)).mean() < 3


@pytest.mark.parametrize(("name", "axis"), [("flip_vertical", 0), ("flip_horizontal", 1)])
def test_a_flip_passes_edge_on(name, axis):
    halfway = drawer_of(name, torch.full((3, SIDE, SIDE), 255, dtype=torch.uint8)).frame(0.44)
    card = distance(halfway, Image.new("RGB", halfway.size, BACKDROP)).max(-1) > 100
    assert 0 < card.any(1 - axis).sum() < SIDE / 8
    assert card.any(axis).sum() > SIDE * 0.9


@pytest.mark.parametrize(
    "names",
    [
        ["identity", "rotate_90", "rotate_180", "rotate_270"],
        ["flip_vertical", "jigsaw", "jigsaw+negate"],
        ["hybrid_distance", "identity", "hybrid_distance:blur=0.1"],
        ["negate+flip_vertical", "negate+rotate_90", "cone_mirror"],
    ],
)
def test_each_move_starts_where_the_last_one_ended(names):
    views = [View.parse(name) for name in names]
    tour = tour_of(views, SIDE, SIDE)
    for at, leg in enumerate(tour.legs):
        here = tour.rests[at]
        for number, backward in leg:
            ends = tour.moves[number].start, tour.moves[number].end
            start, end = ends[::-1] if backward else ends
            assert start == here
            here = end
        assert tour.stills[here] == views[(at + 1) % len(views)]


def test_a_wide_picture_turns_and_its_captions_leave_it_whole():
    pixels = smooth(48, 128)
    frames = frames_of(["identity", "rotate_180"], pixels, ["un café", "кошка " * 200])
    first, second = frames[0], frames[len(frames) // 2]
    assert np.array_equal(second[:48], seen("rotate_180", pixels))
    assert first[48:].max() > 200
    assert not np.array_equal(first[48:], second[48:])


def test_a_long_caption_is_cut_to_fit():
    lines = wrapped("an oil painting of " * 50, 20, 300, 2)
    assert len(lines) == 2
    assert lines[-1].endswith("…")
    assert all(200 < length(line, 20) <= 300 for line in lines)


@pytest.mark.parametrize(
    "settings", [{"fps": 50, "speed": 0.1, "hold": 10}, {"size": 2048, "fps": 50}]
)
def test_too_many_frames_are_refused_before_any_is_drawn(settings):
    with pytest.raises(AnagramError, match="the limit is"):
        Animation((SIDE, SIDE), [View(), VIEWS["rotate_90"]], ["", ""], Reveal(**settings))


@pytest.fixture
def saved(tmp_path):
    record = {"format": 1, "prompts": ["a cat", "a car"], "views": ["identity", "flip_vertical"]}
    return Anagram(smooth(), record).save(tmp_path)


def decoded(path):
    """Each frame, with the second at which it appears."""
    if path.suffix == ".mp4":
        with av.open(str(path)) as container:
            return [(frame.time, frame.to_image()) for frame in container.decode(video=0)]
    frames, time = [], 0
    with Image.open(path) as image:
        assert image.info["loop"] == 0
        for frame in ImageSequence.Iterator(image):
            frames.append((time, frame.convert("RGB")))
            time += frame.info["duration"] / 1000
    return frames


@pytest.mark.parametrize("format", ["gif", "webp", "mp4"])
def test_the_command_s_file_shows_each_view_in_its_time(saved, format):
    out = saved / f"new/reveal.{format}"
    assert main(["animate", str(saved), "--size", "64", "--fps", "30", "--out", str(out)]) == 0
    frames = decoded(out)
    for second, name in ((0.6, "identity"), (3.1, "flip_vertical")):
        frame = [frame for time, frame in frames if time <= second][-1]
        assert distance(frame.crop((0, 0, SIDE, SIDE)), seen(name, smooth())).mean() < 7


def test_the_command_never_writes_over_a_file(saved):
    (saved / "reveal.gif").write_text("mine")
    assert main(["animate", str(saved), "--size", "64", "--no-captions"]) == 0
    assert (saved / "reveal.gif").read_text() == "mine"
    assert decoded(saved / "reveal-2.gif")[0][1].size == (SIDE, SIDE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "reveal.avi"], "names no format"),
        (["only one"], "2 views, but 1 captions"),
        (["--speed", "nan"], "speed must be a number"),
        (["--view", "jigsaw:across=5"], "divide by 5"),
    ],
)
def test_the_command_refuses(saved, capsys, arguments, message):
    assert main(["animate", str(saved), *arguments]) == 2
    assert message in capsys.readouterr().err
