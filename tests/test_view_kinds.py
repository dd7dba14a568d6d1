"""What holds for every rearrangement, warp and hybrid, whatever its settings."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional

from anagram_core import AnagramError, View
from anagram_core.options import options_of
from anagram_core.s2co.blending import component
from anagram_core.views import KINDS, VIEWS, Hybrid, Rearrangement, check_fit
from anagram_core.views.puzzles import Jigsaw
from anagram_core.views.symmetries import SYMMETRIES
from anagram_core.views.tables import kept

WARPS = ["rotate", "cone_mirror", "cylinder_mirror"]
symmetries = st.sampled_from(list(SYMMETRIES.values()))


def steps_of(family):
    def values(name, option):
        if isinstance(option.default, float):
            return st.floats(option.low, option.high)
        return st.integers(option.low, option.high if name == "seed" else min(option.high, 7))

    return st.one_of(
        st.builds(kind, **{name: values(name, option) for name, option in options_of(kind)})
        for kind in KINDS.values()
        if issubclass(kind, family)
    )


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def smooth(side):
    coarse = noise(1, 3, 5, 5)
    return functional.interpolate(coarse, (side, side), mode="bicubic")[0].clamp(0, 1)


def numbered(height, width):
    return torch.arange(height * width).view(height, width)


def inside(points, outline):
    """By the even-odd rule."""
    (x, y), (x0, y0), (x1, y1) = points.T[:, :, None], outline.T, np.roll(outline, 1, 0).T
    spans = (y0 > y) != (y1 > y)
    return (spans & (((x - x0) * (y1 - y0) < (y - y0) * (x1 - x0)) == (y1 > y0))).sum(1) % 2 == 1


@given(steps_of(Rearrangement), st.integers(1, 23), st.integers(1, 23))
def test_a_rearrangement_keeps_every_pixel_and_its_inverse_restores_them(step, tall, wide):
    picture = numbered(
        tall * step.divisions, (tall if step.needs_square else wide) * step.divisions
    )
    view = View.of(step)
    moved = view(picture)
    assert moved.flatten().sort().values.equal(picture.flatten())
    assert view.inverse(moved).equal(picture)
    assert view.back(moved).equal(picture)


@given(steps_of(Rearrangement) | symmetries, st.booleans())
def test_the_pieces_agree_with_the_pixels(step, undone):
    step = step.inverse if undone else step
    unit = getattr(step, "divisions", 1)
    side = 60 // unit * unit
    moved = step.move(numbered(side, side)).numpy()
    centres = np.indices((side, side))[::-1].reshape(2, -1).T + 0.5
    owners, agreed = np.zeros(side**2, int), np.zeros(side**2, bool)
    for piece in step.pieces(side, side):
        owns = inside(centres, piece.outline)
        if piece.hole is not None:
            owns &= ~inside(centres, piece.hole)
        x, y = piece.moved(centres[owns]).astype(int).T
        owners += owns
        agreed[owns] = moved[y, x] == np.flatnonzero(owns)
    assert (owners == 1).all()
    # The disc's outline is a polygon, and a pixel's centre may lie between it and the circle.
    assert (~agreed).sum() <= (8 if step.label == "inner_circle" else 0)


@given(st.integers(2, 8), st.integers(0, 2**32 - 1))
def test_jigsaw_pieces_fit_face_up_in_other_places_and_turn(across, seed):
    def shape(outline):
        return frozenset(map(tuple, (outline * 1000).round().astype(int).tolist()))

    pieces = Jigsaw(across, seed).pieces(100 * across, 100 * across)
    slots = [shape(piece.outline) for piece in pieces]
    taken = [slots.index(shape(piece.moved(piece.outline))) for piece in pieces]
    assert sorted(taken) == list(range(across**2))
    assert sum(slot == piece for piece, slot in enumerate(taken)) == (across == 3)
    turns = np.stack([piece.matrix[:, :2] for piece in pieces])
    assert np.allclose(np.linalg.det(turns), 1)
    assert len(np.unique(turns, axis=0)) > 1


def test_a_tab_is_wider_than_its_neck():
    owners = Jigsaw(across=2).owners(400, 400)
    widths = (owners[:200, 200:] == 0).sum(0)
    assert widths[35] > 1.5 * widths[10] > 0


def test_a_saved_seed_goes_on_giving_the_same_shuffle():
    shuffled = View.parse("patch_permute:patches=3,seed=1")(numbered(3, 3))
    assert shuffled.flatten().tolist() == [8, 7, 6, 0, 5, 3, 4, 2, 1]
    assert Jigsaw(across=3, seed=1).places()[:4] == [(8, 2), (7, 2), (0, 3), (5, 2)]


@given(steps_of(Rearrangement), st.integers(1, 3))
def test_a_view_that_keeps_the_grid_moves_latents_as_it_moves_pixels(step, cells):
    side = cells * step.divisions
    view, latent = View.of(step), noise(4, side, side)
    assert view.keeps_grid(8 * side, 8 * side) == step.cuts_straight
    if step.cuts_straight:
        blown_up = latent.repeat_interleave(8, -1).repeat_interleave(8, -2)
        assert view(blown_up)[:, ::8, ::8].equal(view.carry(latent))
        assert not view.keeps_grid(4 * step.divisions, 4 * step.divisions)


@given(st.lists(steps_of(Rearrangement) | steps_of(Hybrid) | symmetries, max_size=4))
def test_a_view_is_read_back_from_its_name(steps):
    view = View.of(*steps)
    assert View.parse(view.name) == view
    if view.has_inverse:
        assert View.parse(view.inverse.name).then(view) == View()


def test_kinds_compose_from_left_to_right():
    names = ["jigsaw:across=2", "negate", "rotate_90", "hybrid_motion", "cone_mirror"]
    by_steps = picture = (noise(3, 32, 32) * 255).byte()
    for name in names:
        by_steps = View.parse(name)(by_steps)
    assert View.parse("+".join(names))(picture).equal(by_steps)


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_means_the_same_at_every_size(name):
    small, large = VIEWS[name](smooth(128)), VIEWS[name](smooth(384))
    assert (functional.avg_pool2d(large, 3) - small).abs().mean() < 0.01
    check_fit([VIEWS[name]], 512, 512)


@pytest.mark.parametrize("name", VIEWS)
def test_grids_of_any_size_are_carried_with_gradients_after_inference_mode(name):
    view = VIEWS[name]
    with torch.inference_mode():
        view.carry_back(view.carry(noise(13, 13)))
    grid = noise(2, 5, 13, 13).requires_grad_()
    there_and_back = view.carry_back(view.carry(grid))
    assert there_and_back.shape == grid.shape
    assert torch.autograd.grad(there_and_back.sum(), grid)[0].mean() > 0.3


def test_a_table_is_kept_until_newer_ones_need_its_room():
    table_for = kept(lambda width, height, number: torch.zeros(1))
    first = table_for(1024, 1024, 0)
    for others, still_kept in ((7, True), (8, False)):
        for number in range(1, others + 1):
            table_for(1024, 1024, number)
        assert (table_for(1024, 1024, 0) is first) == still_kept


def test_a_grid_too_coarse_for_the_tiles_gets_their_averages():
    view, grid = VIEWS["pixel_permute"], noise(1, 4, 4)
    fine = grid.repeat_interleave(32, -1).repeat_interleave(32, -2)
    torch.testing.assert_close(view.carry(grid), functional.avg_pool2d(view(fine), 32))


def test_negation_changes_pictures_and_not_grids():
    view, picture = VIEWS["negate"], (noise(3, 4, 4) * 255).byte()
    assert (view(picture) + picture == 255).all()
    torch.testing.assert_close(view(picture / 255), view(picture) / 255)
    assert view.back(view(picture)).equal(picture)
    assert view.carry(picture).equal(picture)


@given(steps_of(Hybrid), symmetries)
def test_a_hybrid_s_parts_sum_to_the_whole(step, symmetry):
    view, whole = View.of(step, symmetry), noise(3, 24, 24)
    near, far = noise(3, 24, 24, seed=1), noise(3, 24, 24, seed=2)

    def combined(near, far):
        return near + component(view, view.move(far)) - component(view, view.move(near))

    # The part that the view claims is the part that the eye sees in it.
    torch.testing.assert_close(component(view, view.move(whole)), view.back(view(whole)))
    blank = torch.zeros_like(whole)
    torch.testing.assert_close(combined(whole, blank) + combined(blank, whole), whole)
    flat = torch.full_like(whole, 0.3)
    torch.testing.assert_close(combined(near, far + flat), combined(near, far) + flat)


def test_the_grey_of_a_colour_hybrid_is_all_the_grey_view_s():
    view, colours, grey = VIEWS["hybrid_color"], noise(3, 8, 8), noise(3, 8, 8, seed=1)
    torch.testing.assert_close(view(colours + component(view, grey - colours)), view(grey))
    as_bytes = (colours * 255).byte()
    by_pillow = Image.fromarray(as_bytes.movedim(0, -1).numpy()).convert("L")
    assert np.abs(view(as_bytes)[0].int().numpy() - by_pillow).max() <= 1


def test_blurs_spread_a_dot_as_their_settings_say():
    dot = torch.zeros(3, 101, 101)
    dot[:, 50, 50] = 1
    away = torch.arange(-50.0, 51)
    far = View.parse("hybrid_distance:blur=0.05")(dot)[0]
    assert (far * away**2).sum().sqrt() == pytest.approx(5.05, rel=0.02)
    stroke = View.parse("hybrid_motion:length=0.5,degrees=45")(dot)[0] > 1e-3
    assert stroke.diagonal().sum() == pytest.approx(50.5 / 2**0.5, abs=2)
    assert not stroke[40, 60]
    names = ["identity", "hybrid_color", "hybrid_distance:blur=0.01", "hybrid_distance"]
    assert (np.diff([View.parse(name).coarseness for name in names]) > 0).all()


@pytest.mark.parametrize("name", WARPS)
def test_a_warp_is_undone_where_it_covers_and_its_backdrop_does_not_bleed(name):
    view, picture = VIEWS[name], smooth(128)
    covers, shows = (
        view.carry_back(torch.ones(128, 128)) > 0.5,
        view.carry(torch.ones(128, 128)) > 0.5,
    )
    assert 0.4 < covers.float().mean() < 0.9
    assert (view.back(view(picture)) - picture)[:, covers].abs().mean() < 0.02
    assert (view(picture)[:, ~shows] == 1).all()
    assert view.back(view(0 * picture))[:, covers].max() == 0


def test_free_rotation_is_clockwise_and_does_not_stretch():
    picture = noise(3, 16, 32)
    turned = View.parse("rotate:degrees=90")(picture)[..., 8:24]
    torch.testing.assert_close(turned, VIEWS["rotate_90"](picture[..., 8:24]))


def test_a_warp_averages_what_it_shrinks():
    stripes = (torch.arange(128) % 2).float().expand(3, 128, 128)
    assert VIEWS["cone_mirror"](stripes)[:, 56:72, 56:72].std() < 0.1


def on_paper(mirror, points):
    """Where points of the view look, as (x, y, z) in millimetres from the mirror's foot."""
    landed = mirror.look(points, 1) * mirror.picture_mm - mirror.foot_mm
    return np.stack([landed.real, landed.imag, 0 * landed.real], -1)


def shortest_path_by(surface, eye, spot):
    """Fermat's principle: light takes the shortest way that touches the mirror."""
    lengths = sum(np.linalg.norm(surface - end, axis=-1) for end in (eye, spot))
    return surface.reshape(-1, 3)[lengths.argmin()]


def test_the_cone_reflects_as_light_does():
    (cone,) = View.parse("cone_mirror:diameter_mm=50,height_mm=60,eye_height_mm=200").steps
    out = np.linspace(0, 25, 5000)
    slant = np.stack([out, 0 * out, 60 * (1 - out / 25)], -1)
    for seen in (0.1, 0.25, 0.45):
        x, _, z = shortest_path_by(slant, (0, 0, 200), on_paper(cone, np.array(seen + 0j)))
        assert x / (200 - z) / (25 / 200) / 2 == pytest.approx(seen, abs=1e-3)


def test_the_cylinder_reflects_as_light_does_into_a_camera():
    (tube,) = VIEWS["cylinder_mirror"].steps
    angle, z = np.meshgrid(np.linspace(0, np.pi, 500), np.linspace(0, 100, 500))
    wall, eye = np.stack([25 * np.cos(angle), 25 * np.sin(angle), z], -1), np.array([0, 300, 300])
    points = np.array([0j, 0.3 - 0.2j, -0.2 + 0.3j, 0.45j])
    rays = np.stack([shortest_path_by(wall, eye, spot) - eye for spot in on_paper(tube, points)])
    ahead, right = rays[0] / np.linalg.norm(rays[0]), np.array([1, 0, 0])
    on_film = (rays @ right + 1j * (rays @ np.cross(right, ahead))) / (rays @ ahead)
    np.testing.assert_allclose(on_film * np.hypot(300, 275) / 50, points, atol=0.01)


@pytest.fixture
def lens(tmp_path):
    """Mirrors left to right, and has a transparent top quarter."""
    y, x = np.indices((256, 256))
    path = tmp_path / "my lens+1, final.png"
    Image.fromarray(np.stack([255 - x, y, 0 * x, 255 * (y >= 64)], -1).astype(np.uint8)).save(path)
    return path


def test_a_uv_map_looks_where_its_colours_say_and_outlives_its_file(lens):
    view, picture = View.parse(f"uv_map:file={lens}+negate"), smooth(64)
    from_the_bottom = View.parse(f"uv_map:file={lens},origin=bottom_left")
    lens.unlink()
    view = View.parse(view.name, files=False)
    assert (1 - view(picture) - picture.flip(-1))[:, 18:].abs().mean() < 0.005
    assert (from_the_bottom(picture) - picture.flip(-1, -2))[:, 18:].abs().mean() < 0.005
    assert (view.back(view(picture)) - picture)[:, 18:].abs().mean() < 0.005
    assert not view.carry_back(torch.ones(64, 64))[:16].any()


def test_text_from_elsewhere_cannot_open_a_file(lens):
    with pytest.raises(AnagramError, match="no setting 'file'"):
        View.parse(f"uv_map:file={lens}", files=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "There is no view ''"),
        ("jigsaw+", "There is no view ''"),
        ("jigsaw:pieces=4", "like this: jigsaw:across=4,seed=0"),
        ("jigsaw:across=17", "across must be a whole number from 2 to 16"),
        ("jigsaw:across=four", "across must be a whole number"),
        ("jigsaw:undone=maybe", "undone must be true or false"),
        ("rotate:degrees=nan", "degrees must be a number"),
        ("rotate_90:degrees=3", "has no settings"),
        ("+".join(["skew"] * 17), "up to 16 steps"),
        ("cone_mirror:height_mm=20", "reflects the room"),
        ("cone_mirror:eye_height_mm=40", "eye must be above"),
        ("cylinder_mirror:offset_mm=80", "stand inside the picture"),
        ("uv_map", "uv_map:file=lens.png"),
        ("uv_map:table=AAAA", "missing or damaged"),
        ("uv_map:file=nowhere.png", "no picture at nowhere.png"),
        ("jigsaw:across=3", "Make it 120x120"),
    ],
)
def test_a_bad_view_is_refused_with_its_cure(text, message):
    with pytest.raises(AnagramError, match=message):
        check_fit([View.parse(text)], 128, 128)
