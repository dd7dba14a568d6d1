"""The data stage: draws every icon and letter into one file, and writes their credits."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from training.drawing import Drawing
from training.fonts import draw_letters
from training.icons import PACKAGE, draw_icons
from training.vocabulary import KINDS, LETTERS, SUBJECTS, THINGS

LETTER_SHARE = 0.25
COLORFUL_BOOST = 3.0


def kind_of(drawing: Drawing) -> str:
    """A one-colour drawing is solid when much of its ink lies far from any edge."""
    if drawing.colorful:
        return "colorful"
    alpha = drawing.image.getchannel("A").resize((40, 40), Image.Resampling.BOX)
    core = np.asarray(alpha.filter(ImageFilter.MinFilter(5))) > 200
    return "solid" if core.sum() > 0.1 * (np.asarray(alpha) > 200).sum() else "outline"


def sampling_weights(drawings: list[Drawing]) -> np.ndarray:
    """Even over subjects. A family that draws one shape in twenty styles counts for less."""
    twins = Counter((each.subject, each.family, each.colorful) for each in drawings)
    weights = np.zeros(len(drawings), np.float32)
    for index, each in enumerate(drawings):
        if not each.held_out:
            boost = COLORFUL_BOOST if each.colorful else 1.0
            weights[index] = boost / twins[each.subject, each.family, each.colorful] ** 0.5
    subjects = np.array([each.subject for each in drawings])
    for subject in set(subjects):
        is_letter = subject in LETTERS
        share = LETTER_SHARE / len(LETTERS) if is_letter else (1 - LETTER_SHARE) / len(THINGS)
        weights[subjects == subject] *= share / weights[subjects == subject].sum()
    return weights


def to_planes(drawing: Drawing) -> np.ndarray:
    """RGBA planes on few levels, which makes the file a third of the size."""
    planes = np.asarray(drawing.image).transpose(2, 0, 1)
    alpha = (planes[3:] / 17).round() * 17
    color = (planes[:3] / 5).round() * 5 * (alpha > 0) * drawing.colorful
    return np.concatenate([color, alpha]).astype(np.uint8)


def format_credits(icons: list[Drawing], letters: list[Drawing]) -> str:
    def table(heading: str, drawings: list[Drawing]) -> list[str]:
        counts = Counter(each.source for each in drawings)
        rows = [
            f"| [{source.name}]({source.url}) | {source.author} "
            f"| [{source.licence}](https://spdx.org/licenses/{source.licence}.html) | {count} |"
            for source, count in sorted(counts.items(), key=lambda item: item[0].name.lower())
        ]
        return [f"| {heading} | Author | Licence | Drawings |", "|---|---|---|---|", *rows]

    lines = [
        "# Credits for the pocket model",
        "",
        "The pocket model was trained and measured on the drawings below, which were rasterized,",
        "recoloured and distorted for the purpose. The drawings themselves are not in this",
        "repository. `python -m training data` writes this page.",
        "",
        "## Icons",
        "",
        f"From [Iconify](https://iconify.design) (`{PACKAGE}`).",
        "",
        *table("Set", icons),
        "",
        "## Fonts",
        "",
        *table("Family", letters),
    ]
    return "\n".join(lines) + "\n"


def collect_drawings(icon_package: Path, out: Path, credits_page: Path) -> None:
    letters = list(draw_letters())
    icons = list(draw_icons(icon_package))
    drawings = icons + letters
    np.savez_compressed(
        out,
        planes=np.stack([to_planes(each) for each in drawings]),
        subjects=np.array([SUBJECTS.index(each.subject) for each in drawings]),
        kinds=np.array([KINDS.index(kind_of(each)) for each in drawings]),
        weights=sampling_weights(drawings),
    )
    credits_page.parent.mkdir(parents=True, exist_ok=True)
    credits_page.write_text(format_credits(icons, letters))
    held_out = sum(each.held_out for each in drawings)
    print(f"{len(icons)} icons and {len(letters)} letters, {held_out} of them held out")
