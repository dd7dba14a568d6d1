"""Captions in any script that a font of the system has, and a refusal in place of boxes."""

import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from anagram_core import Anagram
from anagram_core.cli import main
from anagram_core.render import lettering
from anagram_core.render.lettering import length, missing_letters, wrapped, write


def font_of(letter):
    """A TrueType font of that one letter, which is a full square."""
    outline = struct.pack(">5h2H4B8h", 1, 0, 0, 64, 64, 3, 0, *[1] * 4, 0, 0, 64, 0, 0, 64, 0, -64)
    tables = {
        b"cmap": struct.pack(">4HI2H6I", 0, 1, 3, 10, 12, 12, 0, 28, 0, 1, *[ord(letter)] * 2, 1),
        b"glyf": outline,
        b"head": struct.pack(
            ">4I2H16x9h", 1 << 16, 0, 0, 0x5F0F3CF5, 0, 64, 0, 0, 64, 64, *[0] * 5
        ),
        b"hhea": struct.pack(">I3hH22xH", 1 << 16, 64, 0, 0, 64, 2),
        b"hmtx": struct.pack(">4H", 64, 0, 64, 0),
        b"loca": struct.pack(">3H", 0, 0, len(outline) // 2),
        b"maxp": struct.pack(">I3H22x", 1 << 16, 2, 4, 1),
    }
    index, body = struct.pack(">IH6x", 1 << 16, len(tables)), b""
    for tag, table in tables.items():
        index += struct.pack(">4s3I", tag, 0, 12 + 16 * len(tables) + len(body), len(table))
        body += table + bytes(-len(table) % 4)
    return index + body


@pytest.fixture(autouse=True)
def fonts(tmp_path, monkeypatch):
    """The system has a font for 猫, one that is damaged, and no other."""
    (folder := tmp_path / "fonts" / "maker").mkdir(parents=True)
    (folder / "Cat.TTF").write_bytes(font_of("猫"))
    (folder / "Broken.otf").write_text("no font")
    monkeypatch.setattr(lettering, "_FOLDERS", [folder.parent, tmp_path / "absent"])
    caches = lettering._font_files, lettering._file_with
    for cached in caches:
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


def test_each_letter_comes_from_a_font_that_has_it():
    write(image := Image.new("L", (200, 30)), ["cat猫"], 0, 20, "white")
    ink, start = np.asarray(image), round(length("cat", 20))
    assert 10 < ink[:20, :start].mean() < 128
    assert (ink[1:19, start + 1 : start + 19] == 255).all()
    assert missing_letters("a 猫\ufe0f\u200d\nand 犬犬\ud800") == "犬"


def test_a_caption_with_no_spaces_fills_its_lines():
    assert wrapped("猫" * 7, 20, 100, 2) == ["猫" * 5, "猫" * 2]
    first, second = wrapped("猫" * 500, 20, 100, 2)
    assert (first, second) == ("猫" * 4, "猫" * 4 + "…")


def saved(folder, *prompts):
    record = {"format": 1, "prompts": list(prompts), "views": ["identity", "flip_vertical"]}
    return Anagram(torch.zeros(3, 64, 64, dtype=torch.uint8), record).save(folder)


def test_the_sheet_numbers_a_view_whose_prompt_no_font_has(tmp_path):
    lacking, numbered, other = (
        Path(saved(tmp_path, "猫", prompt), "sheet.png").read_bytes()
        for prompt in ("犬", "view 2", "猫")
    )
    assert lacking == numbered != other


@pytest.mark.parametrize("command", ["animate", "print"])
def test_letters_that_no_font_has_are_refused_and_other_captions_serve(tmp_path, command, capsys):
    folder = str(saved(tmp_path / "out", "猫", "a 犬"))
    assert main([command, folder]) == 2
    assert "has these letters of a caption: 犬." in capsys.readouterr().err
    assert main([command, folder, "猫", "a dog"]) == 0
