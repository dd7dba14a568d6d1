"""Rebuilds the pocket model. Without stage names, runs each stage that has not yet finished."""

import argparse
from pathlib import Path

import torch

from anagram_core.models.loading import load_model
from anagram_core.scoring.judge import Judge
from anagram_core.views import View
from training.autoencoder import train_autoencoder
from training.dino import DINO
from training.export import export_model, write_judge
from training.judge import LABELLER, train_judge
from training.runtime import Run
from training.student import REALISM, train_student
from training.teacher import train_teacher
from training.vocabulary import SUBJECTS, plain_prompt

ROOT = Path(__file__).parent.parent
SECONDS = {"autoencoder": 160.0, "teacher": 360.0, "student": 260.0, "judge": 200.0}
STAGES = ["data", "autoencoder", "teacher", "student", "export", "judge"]


def default_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m training",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"any of: {', '.join(STAGES)}")
    add("--work", type=Path, default=ROOT / "build" / "pocket", help="for data and checkpoints")
    add("--out", type=Path, default=ROOT / "anagram_core" / "pocket", help="the pipeline folder")
    add("--credits", type=Path, default=ROOT / "docs" / "credits.md", help="the credits page")
    add("--icons", type=Path, help="an unpacked @iconify/json, in place of a download")
    add("--dino", default=DINO, help="hub name or folder of DINOv2-small")
    add("--labeller", default=LABELLER, help="the CLIP or SigLIP that the judge learns from")
    add("--device", default=default_device(), help="a torch device")
    add("--shrink", type=int, default=1, help="divide batches and pools by this")
    add("--realism", type=float, default=REALISM, help="weight of the adversarial gradient")
    add("--unet", choices=["student", "teacher"], default="student", help="which one to export")
    for stage, seconds in SECONDS.items():
        add(f"--{stage}-seconds", type=float, default=seconds, help="wall-clock budget")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"no such stage: {', '.join(sorted(unknown))}")
    if options.shrink < 1:
        parser.error("--shrink must be at least 1")
    return options


def run_stage(stage: str, options: argparse.Namespace) -> None:
    if stage == "data":
        # Imported here, so that the machine that trains needs no SVG renderer.
        from training.collect import collect_drawings
        from training.icons import fetch_icons

        icons = options.icons or fetch_icons(options.work)
        collect_drawings(icons, options.work / "drawings.npz", options.credits)
    elif stage == "export":
        export_model(options.work, options.out, options.unet)
    else:
        seconds = getattr(options, f"{stage}_seconds")
        run = Run(options.work, torch.device(options.device), seconds, options.shrink)
        if stage == "autoencoder":
            train_autoencoder(run)
        elif stage == "teacher":
            train_teacher(run)
        elif stage == "student":
            train_student(run, options.dino, options.realism)
        else:
            distil_judge(run, options.out, options.labeller)


def distil_judge(run: Run, folder: Path, labeller_name: str) -> None:
    labeller = Judge(labeller_name, run.device)
    captions = [f"an icon of {plain_prompt(subject)}" for subject in SUBJECTS]

    def label(pictures: torch.Tensor) -> torch.Tensor:
        return labeller.similarity(pictures, [View()], captions)[:, 0]

    write_judge(folder / "judge", train_judge(run, load_model(folder, str(run.device)), label))


def main() -> None:
    options = parse_arguments()
    options.work.mkdir(parents=True, exist_ok=True)
    unfinished = [stage for stage in STAGES if not (options.work / f"{stage}.done").exists()]
    for stage in options.stages or unfinished:
        marker = options.work / f"{stage}.done"
        marker.unlink(missing_ok=True)
        run_stage(stage, options)
        marker.touch()


if __name__ == "__main__":
    main()
