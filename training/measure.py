"""Measures a pocket model with SigLIP, which has no part in its training."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import StableDiffusionPipeline
from PIL import Image
from torch import Tensor

from anagram_core.models.sources import JUDGE, POCKET
from anagram_core.scoring.judge import Judge
from training.pictures import Drawings
from training.vocabulary import THINGS, plain_prompt


def to_images(pixels: Tensor) -> list[Image.Image]:
    levels = (pixels.clamp(-1, 1) * 127.5 + 128).byte().movedim(1, -1).numpy()
    return [Image.fromarray(np.ascontiguousarray(each)) for each in levels]


def report(title: str, judge: Judge, groups: list[Tensor]) -> None:
    """Prints the share named right and the spread within a subject, averaged over subjects."""
    embedded = [judge.see(group.clamp(-1, 1) / 2 + 0.5) for group in groups]
    captions = torch.cat([judge.read(f"an icon of {plain_prompt(thing)}") for thing in THINGS])
    right = [
        float(((each @ captions.T).argmax(1) == index).float().mean())
        for index, each in enumerate(embedded)
    ]
    spread = np.mean([float(torch.pdist(each).square().mean()) / 2 for each in embedded])
    weak = [f"{thing} {share:.0%}" for thing, share in zip(THINGS, right, strict=True) if share < 1]
    count = sum(map(len, groups))
    print(f"{title}: {np.mean(right):.1%} of {count} named, spread {spread:.3f}", *weak, sep="; ")


def held_out_drawings(path: Path, count: int) -> list[Tensor]:
    drawings, groups = Drawings(path, torch.device("cpu")), []
    for subject in range(len(THINGS)):
        indices = ((drawings.subjects == subject) & (drawings.weights == 0)).nonzero()[:, 0]
        groups.append(drawings.on_white(indices[torch.randperm(len(indices))[:count]]))
    return groups


def draw(pipeline: Any, prompts: list[str], options: argparse.Namespace) -> Tensor:
    settings = {"num_inference_steps": options.steps, "guidance_scale": options.guidance}
    return pipeline(prompts, output_type="pt", **settings).images * 2 - 1


def write_sheet(pixels: Tensor, columns: int, path: Path) -> None:
    rows = [torch.cat(list(row), dim=-1) for row in pixels.split(columns)]
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet = to_images(torch.cat(rows, dim=-2)[None])[0]
    sheet.quantize(256, Image.Quantize.MAXCOVERAGE, 2, dither=Image.Dither.NONE).save(path)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser("python -m training.measure", description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, default=POCKET, help="a pipeline folder")
    add("--drawings", type=Path, help="the data stage's drawings.npz, to compare with")
    add("--steps", type=int, default=4)
    add("--guidance", type=float, default=1.0)
    add("--count", type=int, default=10, help="pictures of each subject")
    add("--sheet", type=Path, help="write the first three pictures of each subject here")
    options = parser.parse_args()
    if options.count < 3:
        parser.error("--count must be at least 3")

    pipeline = StableDiffusionPipeline.from_pretrained(options.model, dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    siglip, judge = Judge(JUDGE), Judge(options.model / "judge")
    torch.manual_seed(0)
    drawn = [draw(pipeline, [plain_prompt(thing)] * options.count, options) for thing in THINGS]
    report("generated", siglip, drawn)
    if options.sheet:
        letters = draw(
            pipeline, [plain_prompt(f"letter {letter}") for letter in "ANAGRMSQWZ"], options
        )
        blocks = torch.stack(drawn)[:, :3].unflatten(0, (2, 10)).transpose(1, 2).flatten(0, 2)
        write_sheet(torch.cat([blocks, letters]), 10, options.sheet)
    if options.drawings:
        torch.manual_seed(0)
        real = held_out_drawings(options.drawings, options.count)
        report("held out", siglip, real)
        report("held out, by the pocket judge", judge, real)


if __name__ == "__main__":
    main()
