"""Nodes that measure illusions and keep the best."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import folder_paths
import numpy as np
import torch
from comfy import model_management
from comfy_api.latest import io, ui
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.render.ranking import ranking_sheet
from ..anagram_core.s2co.conditioning import selected
from ..anagram_core.scoring.judge import Judge
from ..anagram_core.scoring.scores import Scores, side_by_side
from ..anagram_core.settings import COUNT
from .host.runs import Run, file_runs, runs_of
from .sockets import CATEGORY, picture_outputs, with_views

JUDGES = "anagram_judges"
JudgeSocket = io.Custom("ANAGRAM_JUDGE")
ScoresSocket = io.Custom("ANAGRAM_SCORES")


@dataclass(frozen=True)
class Scored:
    pictures: Tensor  # (batch, 3, height, width)
    latent: dict[str, Any]
    runs: list[Run]  # one for each picture
    verdicts: list[tuple[Scores, float]]  # with the merit by which the best is picked

    def report(self, indices: list[int]) -> str:
        return "\n".join(map(self._line, indices))

    def _line(self, at: int) -> str:
        line, attention = (
            f"picture {at + 1}: {self.verdicts[at][0]}",
            self.runs[at].result.attention,
        )
        if attention is None:
            return line
        return f"{line}, side by side {side_by_side(attention)[0]:.2f}"


def add_judges_folder() -> None:
    folder_paths.add_model_folder_path(JUDGES, str(Path(folder_paths.models_dir, JUDGES)))


def _judge_folders() -> dict[str, Path]:
    roots = [Path(root) for root in folder_paths.get_folder_paths(JUDGES)]
    return {found.parent.name: found.parent for r in roots for found in r.glob("*/config.json")}


class JudgeLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramJudgeLoader",
            display_name="Anagram Load Judge",
            category=CATEGORY,
            description="Loads a CLIP or SigLIP model that scores pictures.",
            inputs=[
                io.Combo.Input(
                    "judge",
                    options=["pocket", *sorted(_judge_folders())],
                    tooltip=f"A model's folder in models/{JUDGES}. "
                    "pocket knows only the pocket model's subjects.",
                )
            ],
            outputs=[JudgeSocket.Output(display_name="judge")],
        )

    @classmethod
    def execute(cls, judge: str) -> io.NodeOutput:
        folders = _judge_folders()
        if judge != "pocket" and judge not in folders:
            raise AnagramError(f"There is no judge {judge!r}. Put its folder in models/{JUDGES}.")
        return io.NodeOutput(Judge(folders.get(judge, judge)))


class Score(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramScore",
            display_name="Anagram Score",
            category=CATEGORY,
            description="Measures how well each exact view of each picture shows its own prompt.",
            inputs=[
                JudgeSocket.Input("judge", tooltip="From Anagram Load Judge."),
                io.Image.Input("picture", tooltip="Anagram Decode's picture, not its views."),
                io.Latent.Input("latent", tooltip="The latent that Anagram Decode decoded."),
                io.String.Input(
                    "prompts",
                    multiline=True,
                    default="",
                    tooltip="What the judge looks for, a line for each view. "
                    "Empty means the prompts of Anagram Text Encode.",
                ),
            ],
            outputs=[
                ScoresSocket.Output(display_name="scores"),
                io.String.Output(display_name="report"),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls, judge: Judge, picture: Tensor, latent: dict[str, Any], prompts: str
    ) -> io.NodeOutput:
        runs, pictures = runs_of(latent), picture[..., :3].movedim(-1, 1).float()
        counts = [len(run.samples) for run in runs]
        if len(pictures) != sum(counts):
            raise AnagramError(
                f"There are {len(pictures)} pictures, but the latent holds {sum(counts)}. "
                "Connect Anagram Decode's picture, not its views, and the latent that it decoded."
            )
        texts, verdicts = [_prompts(prompts, run) for run in runs], []
        device = model_management.text_encoder_device()
        model_management.free_memory(2 * model_management.module_size(judge.model), device)
        try:
            judge.model.to(device)
            for run, part, words in zip(runs, pictures.split(counts), texts, strict=True):
                verdicts += judge.score(part, run.views, words)
        finally:
            judge.model.to("cpu")
        singles = [run.select([at]) for run in runs for at in range(len(run.samples))]
        scored = Scored(pictures, latent, singles, verdicts)
        report = scored.report(list(range(len(picture))))
        return io.NodeOutput(scored, report, ui={"text": [report]})


def _prompts(typed: str, run: Run) -> list[str]:
    prompts = [line for line in (typed.strip().splitlines() or run.prompts) if line.strip()]
    if len(prompts) != len(run.views):
        raise AnagramError(
            f"There are {len(run.views)} views, but {len(prompts)} prompts. "
            "Type each view's prompt on a line of its own in Anagram Score."
        )
    return prompts


class PickBest(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AnagramPickBest",
            display_name="Anagram Pick Best",
            category=CATEGORY,
            description="Keeps the pictures of a batch whose worst view is best, "
            "and shows which they are.",
            inputs=[
                ScoresSocket.Input("scores", tooltip="From Anagram Score."),
                io.Int.Input(
                    "keep", default=1, min=1, max=COUNT.high, tooltip="How many, best first."
                ),
            ],
            outputs=[
                *picture_outputs(),
                io.Latent.Output(),
                io.String.Output(display_name="report"),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, scores: Scored, keep: int) -> io.NodeOutput:
        batch, latent = range(len(scores.verdicts)), scores.latent
        best = sorted(batch, key=lambda at: -scores.verdicts[at][1])[:keep]
        places = latent.get("batch_index", batch)
        kept = {"samples": latent["samples"][best], "batch_index": [places[at] for at in best]}
        if "noise_mask" in latent:
            kept["noise_mask"] = selected(latent["noise_mask"], best)
        file_runs(kept["samples"], [scores.runs[at] for at in best])
        images = [with_views(scores.pictures[[at]], scores.runs[at].views) for at in best]
        sheet = torch.from_numpy(np.array(ranking_sheet(scores.pictures, best)))[None] / 255
        return io.NodeOutput(
            *map(torch.cat, zip(*images, strict=True)),
            latent | kept,
            scores.report(best),
            ui=ui.PreviewImage(sheet),
        )
