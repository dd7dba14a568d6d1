import json
import re
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from anagram_core import Anagram, AnagramError, Judge, View, generate
from anagram_core.api.generating import fulfil
from anagram_core.api.request import Request, views_for
from anagram_core.cli import main
from anagram_core.cli.saving import save_all
from anagram_core.models.sources import POCKET
from anagram_core.scoring import picking
from anagram_core.settings import PRESETS

PAIR = ["a duck", "a rabbit"]
QUICK = {"preset": "average", "size": (64, 64)}


def pixels(path):
    return np.asarray(Image.open(path))


def nearly_equal(one, other):
    return (one.pixels.int() - other.pixels.int()).abs().max() <= 1


def test_the_command_writes_one_picture_and_its_exact_views(tmp_path):
    assert main(["generate", *PAIR, "--view", "rotate_90", "--out", str(tmp_path)]) == 0
    picture = pixels(tmp_path / "anagram.png")
    assert picture.shape == (128, 128, 3)
    assert np.array_equal(pixels(tmp_path / "view-1.png"), picture)
    assert np.array_equal(pixels(tmp_path / "view-2.png"), np.rot90(picture, -1))
    assert pixels(tmp_path / "sheet.png").shape[1] > 2 * 128
    record = json.loads((tmp_path / "run.json").read_bytes())
    assert (record["prompts"], record["views"]) == (PAIR, ["identity", "rotate_90"])
    assert record["seconds"] > 0
    assert record["settings"]["steps"] > 0
    assert "torch" in record["versions"]


def test_an_earlier_result_is_never_overwritten(tmp_path):
    command = ["generate", *PAIR, "--preset", "average", "--size", "64", "--out", str(tmp_path)]
    main(command)
    first = (tmp_path / "anagram.png").read_bytes()
    main([*command, "--seed", "5", "--count", "2"])
    assert (tmp_path / "anagram.png").read_bytes() == first
    later = sorted(path.parent.name for path in tmp_path.glob("run-2/*/anagram.png"))
    assert later == ["seed-5", "seed-6"]


@pytest.mark.parametrize("count", ["1", "2"])
def test_commands_that_overlap_each_name_a_sheet_of_their_own(tmp_path, monkeypatch, capsys, count):
    command = ["generate", *PAIR, "--preset", "average", "--count", count, "--out", str(tmp_path)]

    def overtaken(*arguments):
        monkeypatch.undo()
        main([*command, "--size", "64"])
        return fulfil(*arguments)

    monkeypatch.setattr("anagram_core.cli.generate.fulfil", overtaken)
    main([*command, "--size", "128"])
    sheets = re.findall(r"side by side in (.*)\.$", capsys.readouterr().out, re.M)
    small, large = (pixels(Path(sheet)).shape[1] for sheet in sheets)
    assert small < large


@pytest.mark.filterwarnings("ignore:The optimization diverged")
@pytest.mark.parametrize("preset", PRESETS)
def test_the_seed_alone_decides_the_picture(pocket, preset):
    one, again, other = (
        generate(PAIR, model=pocket, preset=preset, size=(64, 64), seed=seed)[0]
        for seed in (3, 3, 4)
    )
    assert one.pixels.equal(again.pixels)
    assert not nearly_equal(one, other)


def test_a_changed_seed_encodes_nothing_again(pocket):
    prompts, calls = ["a duck, seen only here", "a rabbit, seen only here"], []
    with pocket.pipeline.text_encoder.register_forward_hook(lambda *_: calls.append(1)):
        for seed in 1, 2:
            generate(prompts, model=pocket, seed=seed, **QUICK)
    assert len(calls) == len(prompts)


@pytest.mark.parametrize("preset", ["auto", "average"])
def test_a_picture_does_not_depend_on_its_place_in_a_batch(pocket, preset):
    options = {"model": pocket, "preset": preset, "size": (64, 64)}
    batch = generate(PAIR, seed=10, count=3, **options)
    assert nearly_equal(batch[2], generate(PAIR, seed=12, **options)[0])


@pytest.mark.parametrize("count", [3, 4])
def test_three_and_four_views(pocket, count):
    prompts = ["a cat", "a key", "a bell", "letter A"][:count]
    (anagram,) = generate(prompts, model=pocket, size=(64, 64))
    turns = [np.rot90(anagram.picture, -quarters) for quarters in range(count)]
    assert np.array_equal(anagram.views, turns)


def test_a_flip_need_not_be_square_nor_a_multiple_of_the_unets_stride(pocket):
    (anagram,) = generate(PAIR, "flip_horizontal", model=pocket, size=(104, 72))
    assert anagram.picture.size == (104, 72)


def test_a_negative_prompt_is_steered_away_from(pocket):
    plain, steered = (
        generate(PAIR, model=pocket, negative=negative, cfg=3, **QUICK)[0]
        for negative in (None, "a duck")
    )
    assert not nearly_equal(plain, steered)


def test_best_of_keeps_the_judges_favourite_and_records_its_seed(pocket):
    judge = Judge("pocket")
    (best,) = generate(PAIR, model=pocket, seed=2, best_of=5, **QUICK)
    tries = generate(PAIR, model=pocket, seed=10, count=5, **QUICK)
    views = [View(), View.parse("flip_vertical")]
    favourite = max(tries, key=lambda one: judge.score(one.pixels[None] / 255, views, PAIR)[0][1])
    assert best.record["seed"] == 2
    assert best.record["picked_seed"] == favourite.record["seed"]
    assert nearly_equal(best, favourite)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a duck", " "], "A prompt is empty"),
        (["a duck"], "needs 2 to 4 prompts"),
        (["a duck"] * 5, "needs 2 to 4 prompts"),
        ([*PAIR, "--keywords", "duck", "--keywords", "hare"], "'hare' is not in the prompt"),
        ([*PAIR, "--keywords", "duck"], "one set for each prompt"),
        ([*PAIR, "--view", "rotate_90", "--size", "192x128"], "needs a square picture"),
        ([*PAIR, "--view", "sideways"], "There is no view 'sideways'"),
        ([*PAIR, "--size", "100"], "multiple of 8"),
        ([*PAIR, "--size", "512"], "enlarge that with Anagram Upscale or --upscale"),
        ([*PAIR, "--upscale", "2", "--upscale-denoise", "0.9"], "would scribble at 256x256"),
        ([*PAIR, "--model", "models/missing.safetensors"], "There is no model at"),
        ([*PAIR, "--model", __file__], "not a .safetensors file"),
        ([*PAIR, "--best-of", "2", "--judge", "nobody"], "There is no judge at"),
        ([*PAIR, "--cfg", "nan"], "cfg must be a number from 1 to 30"),
        ([*PAIR, "--null-rate", "0.5"], "does not optimize"),
        ([*PAIR, "--negative", "a cat", "--cfg", "1"], "only through guidance"),
        (["a horse", "a key", "--model", "a/b", "--judge", "pocket"], "judge pocket knows no"),
        ([*PAIR, "--weight", "2"], "2 prompts and 1 weights"),
        ([*PAIR, "--weight", "1", "--weight", "nan"], "weight must be a number"),
        ([*PAIR, "--denoise", "0.5"], "with --start"),
        ([*PAIR, "--mask", __file__], "Give --start"),
        ([*PAIR, "--picture", __file__], "cannot be read"),
        ([*PAIR, "--picture-view", "3"], "picture_view must be a whole number from 1 to 2"),
        ([*PAIR, "--size", "2048", "--upscale", "4"], "Choose another scale"),
        ([*PAIR, "--view", "negate", "--iterations", "2"], "a negative or a hybrid does not"),
        (["--from", __file__], "cannot be read"),
        ([*PAIR, "--picture", "a.png", "--picture", "b.png"], "--picture takes one picture"),
        ([*PAIR, "--strength", "0.8"], "strength would do nothing by itself. Give --picture"),
        ([*PAIR, "--picture-view", "2"], "picture_view would do nothing"),
        ([*PAIR, "--upscale-denoise", "0.5"], "Give --upscale too"),
        ([*PAIR, "--detail", "0"], "detail would do nothing"),
        ([*PAIR, "--optimized-steps", "3"], "optimized_steps would do nothing"),
        ([*PAIR, "--cfg", "1", "--guided-steps", "2"], "guided_steps would do nothing"),
        (["a duck <lora:ink:0.8>", "a cat"], "'<lora:ink:0.8>' in the prompt"),
        (["a (duck:1.3)", "a cat"], "read as plain words"),
        ([*PAIR, "--negative", "(blurry:2)"], "read as plain words"),
        ([*PAIR, "--count", "0"], "count must be a whole number"),
        (["a duck", "a giraffe"], "It draws: cat, dog"),
        (["a duck", "a giraffe"], "--model stabilityai/sdxl-turbo"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, message, tmp_path, capsys):
    assert main(["generate", *arguments, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_record_is_remade_at_a_size_that_is_now_refused(pocket, tmp_path):
    request = Request(tuple(PAIR), views_for(2), size=(200, 200))
    ((anagram,),) = fulfil(request, pocket, PRESETS["average"].changed(steps=1))
    anagram.save(tmp_path / "old")
    assert main(["generate", f"--from={tmp_path}/old/anagram.png", f"--out={tmp_path}/new"]) == 0
    assert pixels(tmp_path / "new" / "anagram.png").shape == (200, 200, 3)


def test_a_saved_picture_is_made_again_from_its_own_settings(tmp_path, capsys):
    def made(folder, *arguments):
        assert main(["generate", *map(str, arguments), "--out", str(tmp_path / folder)]) == 0
        return (tmp_path / folder / "anagram.png").rename(tmp_path / f"{folder}.png")

    options = "--view jigsaw:seed=5 --size 64 --drafts 2 --best-of 2 --seed 4 --weight 1 --weight 2"
    first = made("first", *PAIR, *options.split(), "--negative", "", "--negative", "a key")
    again, other = made("again", "--from", first), made("other", "--from", first, "--seed", 1)
    assert np.abs(pixels(again).astype(int) - pixels(first)).max() <= 1
    assert np.abs(pixels(other).astype(int) - pixels(first)).max() > 50

    held = made("held", "--from", first, "--picture", other, "--model", POCKET)
    assert str(tmp_path).encode() not in held.read_bytes()
    assert str(POCKET).encode() not in held.read_bytes()
    assert main(["generate", "--from", str(held)]) == 2
    assert "made with 'other.png'. Give that as --picture" in capsys.readouterr().err


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Runs the command among pictures to start from, and gives the record of its result."""
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (32, 32), "red").save("s.png")
    Image.linear_gradient("L").save("m.png")

    def run(out, options):
        prompts = [] if "--from" in options else [*PAIR, "--size=32", "--drafts=1"]
        assert main(["generate", *prompts, *options.split(), "--out", out]) == 0
        return json.loads(Path(out, "run.json").read_bytes())

    return run


@pytest.mark.parametrize(
    ("first", "then", "denoise", "contrast"),
    [
        ("--start s.png --denoise 1 --contrast 1.6", "--start s.png", 1, 1.6),
        ("--start s.png", "--start s.png --mask m.png", 1, 1),
        ("--start s.png --denoise 0.3", "--start s.png --mask m.png", 0.3, 1),
        ("--start s.png --mask m.png --denoise 0.6", "--start s.png --mask m.png", 0.6, 1),
        ("--picture s.png --contrast 1.6", "--picture s.png", 1, 1.6),
        ("--picture s.png", "--picture s.png --preset match --drafts 1", 1, 1),
        ("", "--picture s.png", 1, 1),
        ("", "--start s.png", 0.6, 1),
        ("--upscale 2 --upscale-denoise 0.2 --detail 1", "--upscale 1", 1, 1.25),
    ],
)
def test_a_record_keeps_its_settings_and_an_added_picture_brings_its_own(
    made, first, then, denoise, contrast
):
    made("a", first)
    settings = made("b", f"--from a/anagram.png {then}")["settings"]
    assert (settings["denoise"], settings["contrast"]) == (denoise, contrast)


def test_another_model_brings_its_own_precision_and_default_size(pocket, made, tmp_path):
    (anagram,) = generate(PAIR, model=pocket, drafts=1, steps=1)
    anagram.record.update(model="other", dtype="bf16", width=64, height=64)
    anagram.save("a")
    (tmp_path / "other").symlink_to(POCKET)
    for model, expected in ("other", ("bf16", 64)), ("pocket", ("fp32", 128)):
        record = made(f"by-{model}", f"--from a/anagram.png --model {model} --device cpu")
        assert (record["dtype"], record["width"]) == expected


def test_python_takes_numpy_lists_and_pil_images(pocket, tmp_path):
    (image := Image.radial_gradient("L")).save(tmp_path / "own.png")
    options = {"seed": 3, "cfg": 2.5, "strength": 0.5, "weights": [1, 2]} | QUICK
    (plain,) = generate(PAIR, model=pocket, picture=tmp_path / "own.png", **options)
    options |= {"seed": np.int64(3), "cfg": np.float32(2.5), "strength": np.float64(0.5)}
    options |= {"weights": np.array([1, 2]), "picture": image}
    for size in [64, 64], np.int32(64), np.array([64, 64]):
        (other,) = generate(np.array(PAIR), model=pocket, **options | {"size": size})
        assert other.pixels.equal(plain.pixels)
    assert other.save(tmp_path).joinpath("run.json").is_file()
    assert generate(PAIR, device="cpu", **QUICK)[0].record["device"] == "cpu"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": (64, 64, 3)}, "a width and a height"),
        ({"start": np.zeros((8, 8, 3))}, "a file's name or a PIL image"),
        ({"strength": 0.5}, "would do nothing"),
        ({"negative": "(blurry:1.2)"}, "plain words"),
    ],
)
def test_python_refuses_as_the_command_does(pocket, options, message):
    with pytest.raises(AnagramError, match=message):
        generate(PAIR, model=pocket, **options)


def test_a_ratio_or_a_remark_in_brackets_is_no_markup(pocket):
    assert generate(["a duck (16:9)", "a rabbit (white)"], model=pocket, **QUICK)


@pytest.mark.parametrize(
    ("presses", "saved", "message"), [(1, 4, "What was finished is saved"), (2, 1, "is not saved")]
)
def test_ctrl_c_waits_for_the_batch_to_be_saved(
    presses, saved, message, tmp_path, monkeypatch, capsys
):
    save, handler = Anagram.save, signal.getsignal(signal.SIGINT)

    def interrupted(anagram, folder):
        for _ in range(presses * (anagram.record["seed"] == 1)):
            signal.raise_signal(signal.SIGINT)
        return save(anagram, folder)

    monkeypatch.setattr(Anagram, "save", interrupted)
    options = ["--size=32", "--drafts=1", "--count=4", f"--out={tmp_path}"]
    assert main(["generate", *PAIR, *options]) == 130
    assert len(list(tmp_path.glob("seed-*/sheet.png"))) == saved
    assert (tmp_path / "sheet.png").is_file()
    assert message in capsys.readouterr().err
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_long_run_holds_no_picture_that_it_has_saved(tmp_path):
    earlier = []

    def batches():
        for seed in range(3):
            assert not any(each() is not None for each in earlier[:-1])
            large = torch.zeros(3, 768, 1536, dtype=torch.uint8)
            earlier.append(weakref.ref(large))
            yield [Anagram(large, {"prompts": PAIR, "views": ["identity", "negate"], "seed": seed})]

    height, width, _ = pixels(save_all(batches(), tmp_path) / "sheet.png").shape
    assert (height, width) == (256 + 36, 6 * 520 + 8)


def test_picking_holds_only_the_best_so_far(pocket, monkeypatch):
    monkeypatch.setattr("anagram_core.s2co.batching._CPU_PIXELS", 1)  # batches of one
    alive, most, judged = weakref.WeakValueDictionary(), [], picking._judged

    def counted(pictures, *others):
        alive.update({each.seed: each.pixels for each in pictures})
        most.append(len(alive))
        return judged(pictures, *others)

    monkeypatch.setattr(picking, "_judged", counted)
    generate(PAIR, model=pocket, best_of=8, preset="average", size=32, steps=1)
    assert len(most) == 8
    assert max(most) <= 3


def test_a_strangers_picture_starts_no_download(pocket, tmp_path, capsys):
    (anagram,) = generate(PAIR, model=pocket, **QUICK)
    anagram.record["model"] = "someone/huge-model"
    assert main(["generate", "--from", str(anagram.save(tmp_path) / "anagram.png")]) == 2
    assert "Give that as --model" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "half.safetensors").write_bytes(b"not all here")
    with pytest.raises(AnagramError, match=r"half\.safetensors did not load"):
        generate(PAIR, model=str(tmp_path / "half.safetensors"))


def test_a_misspelled_setting_is_refused(pocket):
    with pytest.raises(AnagramError, match="no setting 'step'"):
        generate(PAIR, model=pocket, step=8)


def test_refusing_does_not_wait_for_torch():
    program = (
        "import sys; from anagram_core.cli import main; "
        "sys.exit(main(['generate', 'a duck', 'a giraffe']) + ('torch' in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 2
