"""Choosing a device and a precision, and leaving the user's process as it was."""

import subprocess
import sys

import pytest
import torch

from anagram_core import AnagramError, generate, load_model
from anagram_core.cli import main
from anagram_core.models.devices import choose_device, choose_dtype
from anagram_core.models.sources import is_large

PAIR = ["a duck", "a rabbit"]
CPU = torch.device("cpu")
# By cause: whether torch has CUDA, how many cards it counts, and whether CUDA is available.
BROKEN = {
    "has no CUDA": (False, 0, False),
    "finds no graphics card": (True, 0, False),
    "driver is too old": (True, 1, False),
    "cannot run on the card": (True, 1, True),
}


@pytest.fixture(params=BROKEN)
def cause(request, monkeypatch):
    """A machine with an NVIDIA card that torch cannot use."""
    if torch.accelerator.is_available():
        pytest.skip("needs a machine with no working GPU")
    built, cards, available = BROKEN[request.param]
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr("shutil.which", lambda name: name == "nvidia-smi")
    return request.param


def test_a_gpu_that_does_not_work_is_passed_over_with_its_cure(cause):
    with pytest.warns(UserWarning, match=f"The GPU is not used.*{cause}"):
        assert choose_device(None) == CPU
    with pytest.raises(AnagramError, match=cause):
        choose_device("cuda")


@pytest.mark.filterwarnings("error")
def test_asking_for_the_cpu_warns_of_nothing(cause):
    assert choose_device("cpu") == choose_device(CPU) == CPU


@pytest.mark.parametrize(
    ("instructions", "large_model"), [("avx512_bf16", "bf16"), ("avx2", "fp32")]
)
def test_a_large_model_runs_in_bf16_where_the_cpu_has_it(monkeypatch, instructions, large_model):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {instructions: True})
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert choose_dtype(None, CPU, is_large("stabilityai/sdxl-turbo")) == large_model
    assert choose_dtype(None, CPU, is_large("pocket")) == "fp32"
    assert choose_dtype("fp32", CPU, large=True) == "fp32"
    assert choose_dtype(None, torch.device("cuda"), large=True) == "fp16"
    assert choose_dtype(torch.bfloat16, CPU, large=False) == "bf16"
    with pytest.raises(AnagramError, match="dtype must be one of fp32, fp16, bf16"):
        choose_dtype("int8", CPU, large=True)


def test_bf16_paints_nearly_the_same_picture_and_its_record_remakes_it(pocket, tmp_path, capsys):
    options = {"preset": "published", "size": 64, "iterations": 1, "null_rate": 1e-3}
    model = load_model("pocket", "cpu", dtype="bf16")
    assert model.denoiser.unet.dtype == torch.bfloat16
    (half,), (full,) = (generate(PAIR, model=each, **options) for each in (model, pocket))
    assert 0 < (half.pixels.float() - full.pixels).abs().mean() < 4
    picture = str(half.save(tmp_path) / "anagram.png")
    capsys.readouterr()
    assert main(["generate", "--from", picture, "--device", "cpu", "--out", str(tmp_path)]) == 0
    assert "in bf16" in capsys.readouterr().err


def test_the_device_is_said_before_any_download(monkeypatch, capsys):
    def download(*_, **__):
        raise InterruptedError(capsys.readouterr().err)

    monkeypatch.setattr("diffusers.DiffusionPipeline.load_config", download)
    with pytest.raises(AnagramError, match="Running on cpu"):
        load_model("someone/some-model", "cpu")


def test_the_library_changes_nothing_global():
    program = """
import gc, os, warnings, diffusers, torch, transformers
from diffusers import StableDiffusionPipeline
def state():
    logs = [library.utils.logging for library in (diffusers, transformers)]
    logs = [(log.get_verbosity(), log.is_progress_bar_enabled()) for log in logs]
    torchs = torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()
    return dict(os.environ), gc.get_threshold(), gc.get_freeze_count(), logs, torchs
before = state()
from anagram_core import generate
generate(["a duck", "a key"], preset="average", size=32, device="cpu")
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_command_says_its_device_and_ends_cleanly(tmp_path):
    command = ["generate", *PAIR, "--device", "cpu", "--size", "32", "--out", str(tmp_path)]
    done = subprocess.run(
        [sys.executable, "-m", "anagram_core", *command], capture_output=True, text=True
    )
    assert done.returncode == 0
    device, *others = filter(None, done.stderr.splitlines())
    assert device.startswith("Running on cpu")
    assert all("%|" in line for line in others), others
