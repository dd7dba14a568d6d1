"""Graphs written as expressions, and queued on the host over HTTP."""

import hashlib
import itertools
import json
from dataclasses import dataclass, replace

import torch

from anagram_core.io.images import to_bytes

_unused_numbers = itertools.count(1)


@dataclass(frozen=True)
class Node:
    kind: str
    inputs: dict
    output: int = 0

    def __getitem__(self, output):
        return replace(self, output=output)

    def changed(self, **inputs):
        return replace(self, inputs=self.inputs | inputs)


def node(kind, /, **inputs):
    return Node(kind, inputs)


POCKET = node("AnagramPocketLoader")
SDXL = node("CheckpointLoaderSimple", ckpt_name="small.safetensors")
# The published settings belong to SDXL-Turbo's scale. These suit any model, and a tiny latent.
GENTLE = {
    "iterations": 2,
    "optimized_steps": 1,
    "null_rate": 1e-3,
    "latent_rate": 1e-4,
    "percentile": 30.0,
}


def empty(width=64, height=64, batch=1):
    return node("EmptyLatentImage", width=width, height=height, batch_size=batch)


def uncached(latent):
    """The same empty latent by a road that is new to the host, so what follows must run again."""
    return node("LatentMultiply", samples=latent, multiplier=next(_unused_numbers) / 100)


def view(kind):
    return node("AnagramView", kind=kind)


def in_view(conditioning, kind):
    return node("AnagramSetView", conditioning=conditioning, view=view(kind))


def prompt(text, keywords="", loader=POCKET):
    return node("AnagramTextEncode", clip=loader[1], text=text, keywords=keywords)


def stock_prompt(text, loader=POCKET):
    return node("CLIPTextEncode", clip=loader[1], text=text)


def optimizer(**options):
    return node("AnagramOptimizer", **GENTLE | options)


def sampler(loader=POCKET, **inputs):
    usual = {
        "model": loader[0],
        "prompt_1": prompt("a duck", loader=loader),
        "prompt_2": in_view(prompt("a rabbit", loader=loader), "flip_vertical"),
        "latent": empty(),
        "preset": "published",
        "steps": 2,
        "optimizer": optimizer(),
    }
    return node("AnagramSampler", **usual | inputs)


def guider(loader=POCKET, **inputs):
    usual = {"model": loader[0], "cfg": 2.0} | {
        name: sampler(loader).inputs[name] for name in ("prompt_1", "prompt_2")
    }
    return node("AnagramGuider", **usual | inputs)


def guided(guider, latent=None, sampler_name="euler", seed=0, **schedule):
    """Sampler Custom Advanced, with the nodes that it needs."""
    schedule = {"model": guider.inputs["model"], "scheduler": "sgm_uniform", "steps": 2} | schedule
    return node(
        "SamplerCustomAdvanced",
        noise=node("RandomNoise", noise_seed=seed),
        guider=guider,
        sampler=node("KSamplerSelect", sampler_name=sampler_name),
        sigmas=node("BasicScheduler", **schedule),
        latent_image=latent or empty(),
    )


def ksampler(loader=POCKET, **inputs):
    usual = {
        "model": loader[0],
        "positive": prompt("a duck", "duck", loader),
        "negative": stock_prompt("", loader),
        "latent_image": empty(),
        "steps": 2,
        "cfg": 2.0,
    }
    return node("KSampler", **usual | inputs)


def decoded(latent, loader=POCKET, **inputs):
    return node("AnagramDecode", latent=latent, vae=loader[2], **inputs)


def batched(first, second):
    return node("LatentBatch", samples1=first, samples2=second)


def from_batch(latent, index, length=1):
    return node("LatentFromBatch", samples=latent, batch_index=index, length=length)


def family(name):
    return node("TestFamily", family=name)


def with_lora(model):
    return node("LoraLoaderModelOnly", model=model, lora_name="random.safetensors")


def patched(kind, model=SDXL):
    return node("TestPatch", model=model, kind=kind)


def controlled(conditioning, model=SDXL, image=None):
    return node(
        "ControlNetApplyAdvanced",
        positive=conditioning,
        negative=conditioning,
        control_net=node("TestControlNet", model=model),
        image=image or node("EmptyImage", width=64, height=64, color=0x4080C0),
        strength=0.8,
    )


def captured(model):
    return node("AnagramAttentionCapture", model=model)


def maps(latent, **inputs):
    return node("AnagramAttentionMaps", latent=latent, **inputs)


def error(found, expected):
    """The difference, as a share of what was expected."""
    assert found.shape == expected.shape
    return ((found.float() - expected.float()).norm() / expected.float().norm()).item()


def assert_same_picture(image, anagram):
    """An IMAGE is the picture that the Python API made, but for rounding."""
    difference = to_bytes(image).movedim(-1, 0).int() - anagram.pixels.int()
    assert difference.abs().max() <= 2


class Runner:
    """Call it with node outputs to get their values."""

    def __init__(self, host):
        self.host, self.schemas = host, host.request("/object_info")

    def __call__(self, *outputs):
        values = self.wait(self.queue(*outputs))
        return values if len(outputs) > 1 else values[0]

    def queue(self, *outputs, client=""):
        graph = {}
        for number, output in enumerate(outputs):
            inputs = {"value": self._link(output, graph), "number": number}
            graph[f"kept-{number}"] = {"class_type": "TestKeep", "inputs": inputs}
        return self.host.queue(graph, client)

    def wait(self, job):
        results = self.host.wait(job)
        kept = sorted(key for key in results if key.startswith("kept-"))
        return [torch.load(results[key]["file"][0]) for key in kept]

    def shown(self, output_node):
        """What an output node sends to the editor."""
        graph = {}
        key, _ = self._link(output_node, graph)
        return self.host.run(graph)[key]

    def cached_kinds(self, job):
        """The kinds of node that the host did not have to run for a job."""
        messages = self.host.request(f"/history/{job}")[job]["status"]["messages"]
        return {key.split("-")[0] for key in dict(messages)["execution_cached"]["nodes"]}

    def _link(self, source, graph):
        inputs = self._defaults(source.kind) | {
            name: self._link(value, graph) if isinstance(value, Node) else value
            for name, value in source.inputs.items()
        }
        inputs = {name: value for name, value in inputs.items() if value is not None}
        key = f"{source.kind}-{hashlib.sha1(json.dumps(inputs).encode()).hexdigest()[:8]}"
        graph[key] = {"class_type": source.kind, "inputs": inputs}
        return [key, source.output]

    def _defaults(self, kind):
        defaults = {}
        for name, (socket, *extras) in self.schemas[kind]["input"]["required"].items():
            options = extras[0] if extras else {}
            choices = socket if isinstance(socket, list) else options.get("options")
            defaults[name] = options.get("default", choices[0] if choices else None)
        return defaults
