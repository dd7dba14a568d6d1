"""Nodes that measure illusions and keep the best."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import folder_paths
from comfy import model_management
from comfy_api.latest import io
from torch import Tensor

from ..anagram_core.errors import AnagramError
from ..anagram_core.scoring.judge import Judge
from ..anagram_core.scoring.scores import Scores, side_by_side
from ..anagram_core.settings import COUNT
from .host.runs import RUN, Run, run_of
from .sockets import CATEGORY, picture_outputs, with_views

JUDGES = "anagram_judges"
JudgeSocket = io.Custom("ANAGRAM_JUDGE")
ScoresSocket = io.Custom("ANAGRAM_SCORES")


@dataclass(frozen=True)
class Scored:
    pictures: Tensor  # (batch, 3, height, width)
    latent: dict[str, Any]
    verdicts: list[tuple[Scores, float]]  # with the merit by which the best is picked

    def report(self, indices: list[int]) -> str:
        attention = run_of(self.latent).result.attention
        apart = None if attention is None else side_by_side(attention)
        return "\n".join(
            f"picture {at + 1}: {self.verdicts[at][0]}"
            + ("" if apart is None else f", side by side {apart[at]:.2f}")
            for at in indices
        )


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
                io.Latent.Input("latent", tooltip="From the Anagram Sampler."),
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
        run = run_of(latent)
        if not len(picture) == len(latent["samples"]) == len(run.samples):
            raise AnagramError(
                f"There are {len(picture)} pictures, but the sampler made {len(run.samples)}. "
                "Connect Anagram Decode's picture, not its views, and the sampler's own latent."
            )
        texts, pictures = _prompts(prompts, run), picture[..., :3].movedim(-1, 1).float()
        device = model_management.text_encoder_device()
        model_management.free_memory(2 * model_management.module_size(judge.model), device)
        try:
            judge.model.to(device)
            scored = Scored(pictures, latent, judge.score(pictures, run.views, texts))
        finally:
            judge.model.to("cpu")
        report = scored.report(list(range(len(picture))))
        return io.NodeOutput(scored, report, ui={"text": [report]})


def _prompts(typed: str, run: Run) -> list[str]:
    prompts = [line for line in (typed.splitlines() or run.prompts) if line.strip()]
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
            description="Keeps the pictures of a batch whose worst view is best.",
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
        )

    @classmethod
    def execute(cls, scores: Scored, keep: int) -> io.NodeOutput:
        batch, latent = range(len(scores.verdicts)), scores.latent
        best = sorted(batch, key=lambda at: -scores.verdicts[at][1])[:keep]
        run, places = run_of(latent).select(best), latent.get("batch_index", batch)
        kept = {"samples": latent["samples"][best], "batch_index": [places[at] for at in best]}
        if "noise_mask" in latent and len(latent["noise_mask"]) == len(batch):
            kept["noise_mask"] = latent["noise_mask"][best]
        images = with_views(scores.pictures[best], run.views)
        return io.NodeOutput(*images, latent | kept | {RUN: run}, scores.report(best))
