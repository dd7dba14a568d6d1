"""Drawings of the twenty things, from the openly licensed sets of Iconify."""

import io
import json
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import resvg_py
from PIL import Image

from training.drawing import Drawing, Source, fit_to_square
from training.icon_rules import HELD_OUT_FAMILIES, family_of, is_usable_set, subject_of

PACKAGE = "@iconify/json@2.2.562"


def fetch_icons(work: Path) -> Path:
    """The unpacked icon package, downloaded with npm on first use."""
    folder = work / "package"
    if not (folder / "collections.json").exists():
        npm = shutil.which("npm")
        if npm is None:
            raise SystemExit(f"Install npm, or unpack {PACKAGE} yourself and pass --icons.")
        archive = subprocess.check_output([npm, "pack", "--silent", PACKAGE], cwd=work, text=True)
        with tarfile.open(work / archive.strip()) as package:
            package.extractall(work, filter="data")
    return folder


def render_icon(icon: dict[str, Any], icon_set: dict[str, Any]) -> Image.Image | None:
    defaults = {"left": 0, "top": 0, "width": 16, "height": 16}
    box = " ".join(str(icon.get(key, icon_set.get(key, value))) for key, value in defaults.items())
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="256" height="256" viewBox="{box}" color="#000">{icon["body"]}</svg>'
    )
    png = resvg_py.svg_to_bytes(svg_string=svg, skip_system_fonts=True)
    return fit_to_square(Image.open(io.BytesIO(bytes(png))).convert("RGBA"))


def draw_icons(package: Path) -> Iterator[Drawing]:
    sets = json.loads((package / "collections.json").read_text())
    seen: set[str] = set()
    for prefix, about in sets.items():
        if not is_usable_set(prefix, about):
            continue
        icon_set = json.loads((package / "json" / f"{prefix}.json").read_text())
        url = about["author"].get("url") or f"https://icon-sets.iconify.design/{prefix}/"
        source = Source(about["name"], about["author"]["name"], about["license"]["spdx"], url)
        colorful, family = bool(about.get("palette")), family_of(prefix)
        for name, icon in icon_set["icons"].items():
            subject = subject_of(prefix, name)
            if subject is None or icon["body"] in seen or "<animate" in icon["body"]:
                continue
            seen.add(icon["body"])
            if image := render_icon(icon, icon_set):
                yield Drawing(subject, family, source, image, colorful, family in HELD_OUT_FAMILIES)
