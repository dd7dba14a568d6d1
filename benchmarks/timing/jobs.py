"""The jobs of the features benchmark, and their graphs for the host's queue."""

from dataclasses import dataclass, replace
from typing import Any

from ..host import Graph

_KINDS = "patch_permute", "jigsaw", "cylinder_mirror", "hybrid_distance"


@dataclass(frozen=True)
class Job:
    width: int
    height: int
    preset: str
    views: int = 2
    batch: int = 1
    second: str = "flip_vertical"
    upscale: float = 1

    @property
    def prompts(self) -> list[str]:
        return ["a duck", "a rabbit", "a boat", "a skull"][: self.views]

    @property
    def turns(self) -> list[str]:
        return [self.second, "rotate_90", "rotate_270"][: self.views - 1]

    def __str__(self) -> str:
        what = f"{self.width}x{self.height}, {self.views} views, batch of {self.batch}"
        return f"{what}, {self.second}, upscale {self.upscale}"


def jobs_for(side: int, preset: str) -> list[Job]:
    changes: list[dict[str, Any]] = [
        {"width": side * 3 // 2},
        {"width": 2 * side, "height": 2 * side},
    ]
    changes += [{"views": 3}, {"views": 4}, {"batch": 8}, {"upscale": 2}]
    changes += [{"second": kind} for kind in _KINDS]
    return [replace(Job(side, side, preset), **change) for change in ({}, *changes)]


def anagram_graph(checkpoint: str | None, job: Job, seed: int) -> Graph:
    graph, prompts = _around(checkpoint, job, job.batch), {}
    for n, (text, kind) in enumerate(zip(job.prompts, ["identity", *job.turns], strict=True), 1):
        graph[f"text {n}"] = _node("AnagramTextEncode", clip=["load", 1], text=text, keywords="")
        graph[f"view {n}"] = _node("AnagramView", kind=kind)
        given = {"conditioning": [f"text {n}", 0], "view": [f"view {n}", 0]}
        graph[f"prompt {n}"] = _node("AnagramSetView", **given)
        prompts[f"prompt_{n}"] = [f"prompt {n}", 0]
    settings = {
        "seed": seed,
        "preset": job.preset,
        "steps": 0,
        "cfg": 0,
        "drafts": 0,
        "independence": -1,
    }
    loaded = {"model": ["load", 0], "vae": ["load", 2]}
    sampler = _node("AnagramSampler", latent=["empty", 0], **loaded, **prompts, **settings)
    if job.upscale == 1:
        return graph | {"sample": sampler}
    larger = {"latent": ["first", 0], "seed": seed, "scale": job.upscale, "denoise": 0.3}
    return graph | {"first": sampler, "sample": _node("AnagramUpscale", **loaded, **larger)}


def stock_graph(checkpoint: str | None, job: Job, seed: int, capture: bool) -> Graph:
    """The stock sampler on as many rows as the job's views make."""
    graph = _around(checkpoint, job, job.batch * job.views)
    graph["capture"] = _node("AnagramAttentionCapture", model=["load", 0])
    graph["text"] = _node("CLIPTextEncode", clip=["load", 1], text=job.prompts[0])
    graph["none"] = _node("CLIPTextEncode", clip=["load", 1], text="")
    graph["sample"] = _node(
        "KSampler",
        model=["capture" if capture else "load", 0],
        positive=["text", 0],
        negative=["none", 0],
        latent_image=["empty", 0],
        seed=seed,
        steps=4,
        cfg=1.5,
        sampler_name="euler_ancestral",
        scheduler="sgm_uniform",
        denoise=1.0,
    )
    return graph


def with_decode(graph: Graph) -> Graph:
    return graph | {
        "decode": _node("AnagramDecode", latent=["sample", 0], vae=["load", 2], finish=True),
        "picture": _node("SaveImage", images=["decode", 0], filename_prefix="anagram"),
    }


def _around(checkpoint: str | None, job: Job, batch: int) -> Graph:
    stock = _node("CheckpointLoaderSimple", ckpt_name=checkpoint)
    return {
        "load": stock if checkpoint else _node("AnagramPocketLoader"),
        "empty": _node("EmptyLatentImage", width=job.width, height=job.height, batch_size=batch),
        "keep": _node("SaveLatent", samples=["sample", 0], filename_prefix="latent"),
    }


def _node(class_type: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs}
