"""Capital letters from Debian's openly licensed fonts."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from training.drawing import Drawing, Source, fit_to_square
from training.vocabulary import LETTERS

OFL, APACHE = "OFL-1.1", "Apache-2.0"
IMPALLARI = "Pablo Impallari and Igino Marini"

# Debian package, less its "fonts-": family, author, licence.
FONTS = {
    "averia-gwf": ("Averia GWF", "Dan Sayers", OFL),
    "cabin": ("Cabin", IMPALLARI, OFL),
    "cabinsketch": ("Cabin Sketch", IMPALLARI, OFL),
    "comfortaa": ("Comfortaa", "Johan Aakerlund", OFL),
    "comic-neue": ("Comic Neue", "Craig Rozynski and Hrant Papazian", OFL),
    "courier-prime": ("Courier Prime", "Quote-Unquote Apps", OFL),
    "dancingscript": ("Dancing Script", IMPALLARI, OFL),
    "fantasque-sans": ("Fantasque Sans Mono", "Jany Belluz", OFL),
    "humor-sans": ("Humor Sans", "Michael Ciuffo", OFL),
    "kaushanscript": ("Kaushan Script", IMPALLARI, OFL),
    "lato": ("Lato", "Łukasz Dziedzic", OFL),
    "league-spartan": ("League Spartan", "The League of Moveable Type", OFL),
    "leckerli-one": ("Leckerli One", "Gesine Todt", OFL),
    "liberation2": ("Liberation", "Google and Red Hat", OFL),
    "lobster": ("Lobster", IMPALLARI, OFL),
    "open-sans": ("Open Sans", "Google", APACHE),
    "quicksand": ("Quicksand", "The Quicksand Project Authors", OFL),
    "roboto-slab": ("Roboto Slab", "Google and Christian Robertson", APACHE),
    "sil-andika": ("Andika", "SIL International", OFL),
    "vollkorn": ("Vollkorn", "Friedrich Althausen", OFL),
    "yanone-kaffeesatz": ("Yanone Kaffeesatz", "Jan Gerner and Huerta Tipográfica", OFL),
}
HELD_OUT_FONTS = {"cabin", "averia-gwf"}
FACES_PER_FAMILY = 4
# Hairlines vanish at 128 pixels.
THIN_FACES = ("thin", "hairline", "light")


def list_faces(package: str) -> list[Path]:
    try:
        listing = subprocess.check_output(["dpkg", "-L", f"fonts-{package}"], text=True)
    except OSError, subprocess.CalledProcessError:
        packages = " ".join(f"fonts-{name}" for name in FONTS)
        raise SystemExit(f"The letters need Debian's fonts: apt-get install {packages}") from None
    paths = [Path(line) for line in sorted(listing.splitlines()) if line.endswith((".ttf", ".otf"))]
    by_name = {path.stem.lower(): path for path in paths}
    faces = [path for name, path in by_name.items() if not any(w in name for w in THIN_FACES)]
    upright_first = sorted(faces, key=lambda path: "italic" in path.stem.lower())
    return upright_first[:FACES_PER_FAMILY]


def draw_letter(font: ImageFont.FreeTypeFont, letter: str, hollow: bool) -> Image.Image | None:
    ink = Image.new("L", (480, 480))
    pen = ImageDraw.Draw(ink)
    pen.text((240, 240), letter, 255, font, anchor="mm", stroke_width=9 * hollow)
    if hollow:
        pen.text((240, 240), letter, 0, font, anchor="mm")
    image = Image.new("RGBA", ink.size)
    image.putalpha(ink)
    return fit_to_square(image)


def draw_letters() -> Iterator[Drawing]:
    for package, (family, author, licence) in FONTS.items():
        source = Source(family, author, licence, f"https://tracker.debian.org/pkg/fonts-{package}")
        for index, face in enumerate(list_faces(package)):
            font = ImageFont.truetype(face, 260)
            for hollow in (False, True) if index == 0 else (False,):
                for subject in LETTERS:
                    if image := draw_letter(font, subject[-1], hollow):
                        held_out = package in HELD_OUT_FONTS
                        yield Drawing(subject, family, source, image, False, held_out)
