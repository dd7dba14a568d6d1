"""Nodes that report what is on a socket, or inside a model."""

import sys
import uuid
from dataclasses import replace
from pathlib import Path

import comfy.model_management
import folder_paths
import torch

from .schema import anagram, node

PROMPT = "CONDITIONING"


class Keep:
    """Saves any socket's tensors, exactly."""

    RETURN_TYPES = ()
    FUNCTION = "keep"
    OUTPUT_NODE = True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"value": ("*",), "number": ("INT",)}}

    @classmethod
    def VALIDATE_INPUTS(cls, input_types):
        return True

    def keep(self, value, number):
        if isinstance(value, list):  # a conditioning
            ((embedding, options),) = value
            tensors = {key: options[key] for key in options if torch.is_tensor(options[key])}
            value = tensors | {"embedding": embedding}
        elif isinstance(value, dict):
            value = value.get("samples", value)
        path = Path(folder_paths.get_output_directory(), f"{uuid.uuid4()}.pt")
        path.parent.mkdir(exist_ok=True)
        torch.save(value, path)
        return {"ui": {"file": [str(path)]}}


@node("Imported", "BOOLEAN", module="STRING")
def imported(module):
    return module in sys.modules


@node("Leftovers", "TEST_RESULT", model="MODEL", after="LATENT")
def leftovers(model, after):
    """What a run may have left on the shared model."""
    layers = list(model.model.modules())
    return {
        "forwards": sum("forward" in vars(layer) for layer in layers),
        "hooks": sum(len(layer._forward_hooks) for layer in layers),
        "aliases": sum(type(weight) is torch.Tensor for weight in model.model.parameters()),
        "gradients": sum(weight.grad is not None for weight in model.model.parameters()),
        "in_training": getattr(comfy.model_management, "in_training", False),
    }


@node("Gradients", "TEST_RESULT", model="MODEL", first=PROMPT, second=PROMPT, check="BOOLEAN")
def gradients(model, first, second, check):
    """One guided prediction's gradients, taken just where the sampler would take them."""
    guiders = anagram("nodes.host.guider")
    settings = anagram("anagram_core.settings").PRESETS["published"]
    guider = guiders.AnagramGuider(model, [first, second], None, settings)
    found = {"fast": guider.plain}

    def measure(denoiser, prompts, sigmas, *_):
        guidance = anagram("anagram_core.guidance").Guidance(denoiser, prompts, sigmas[2], 1.5)
        generator = torch.Generator().manual_seed(0)

        def draw(*shape):
            return torch.randn(shape, generator=generator)

        weights = draw(2, 1, 4, 8, 8), 100 * draw(2, 1, 1, 4, 4)

        def loss(latent, null):
            noise, maps = guidance.estimate(latent, replace(prompts.null, embedding=null))
            return (noise * weights[0]).sum() + (maps * weights[1]).sum()

        point = [draw(1, 4, 8, 8), draw(*prompts.null.embedding.shape)]
        leaves = [tensor.clone().requires_grad_() for tensor in point]
        found["latent"], found["null"] = claimed = torch.autograd.grad(loss(*leaves), leaves)
        if check:
            found["slope_error"] = max(_slope_errors(loss, point, claimed, draw))
        nothing = torch.zeros(1, 1, 4, 8, 8)
        return anagram("anagram_core.sampler").Samples(nothing, nothing, {}, nothing)

    with anagram("anagram_core.patching").swapped([(vars(guiders), "sample", measure)]):
        guider.generate(torch.zeros(1, 4, 8, 8), None, seed=0)
    return found


@node("Cramped", "TEST_RESULT", model="MODEL", first=PROMPT, second=PROMPT, room="FLOAT")
def cramped(model, first, second, room):
    """Sample three pictures where the free memory is `room` times one picture's need."""
    memory, recomputed, batches = anagram("anagram_core.memory"), [], []
    guiders, checkpoint = anagram("nodes.host.guider"), memory.checkpoint
    sample, free = guiders.sample, comfy.model_management.get_free_memory(model.load_device)

    def counted_checkpoint(*args, **kwargs):
        recomputed.append(1)
        return checkpoint(*args, **kwargs)

    def counted_sample(*args):
        samples = sample(*args)
        batches.append(len(samples.diverged))
        return samples

    changes = [
        (vars(anagram("nodes.host.memory")), "bytes_a_cell", lambda *_: free / room / (4 * 64)),
        (vars(memory), "checkpoint", counted_checkpoint),
        (vars(guiders), "sample", counted_sample),
    ]
    optimizer = anagram("anagram_core.settings").Optimizer(2, 1, 1e-3, 1e-3, 30.0)
    widgets = {"steps": 2, "cfg": 0, "drafts": 0, "independence": -1}
    latent = {"samples": torch.zeros(3, 4, 8, 8)}
    with anagram("anagram_core.patching").swapped(changes):
        result = anagram("nodes.sampler").Sampler.execute(
            model, latent, 0, "published", optimizer, prompt_1=first, prompt_2=second, **widgets
        )
    return {"latent": result[0]["samples"], "lean": bool(recomputed), "batches": batches}


@torch.no_grad()
def _slope_errors(loss, point, gradients, draw, step=3e-3):
    """Against finite differences, for each input along its gradient and a random direction."""
    for at, gradient in enumerate(gradients):
        for direction in gradient / gradient.std(), draw(*gradient.shape):
            ahead, behind = list(point), list(point)
            ahead[at], behind[at] = point[at] + step * direction, point[at] - step * direction
            measured = (loss(*ahead) - loss(*behind)) / (2 * step)
            claimed = (gradient * direction).sum()
            yield (measured - claimed).abs() / claimed.abs().maximum(gradient.norm())


NODES = [Keep, imported, leftovers, gradients, cramped]
