"""Nodes that report what is on a socket, or inside a model."""

import gc
import hashlib
import sys
import uuid
from dataclasses import is_dataclass, replace
from pathlib import Path

import comfy.model_management
import folder_paths
import torch
from comfy.ldm.modules import attention
from comfy.model_patcher import ModelPatcher

from .schema import anagram, node

PAIR = {"model": "MODEL", "first": "CONDITIONING", "second": "CONDITIONING"}
KERNELS = {
    "default": attention.optimized_attention,
    "basic": attention.attention_basic,
    "split": attention.attention_split,
    "sub_quad": attention.attention_sub_quad,
    "pytorch": attention.attention_pytorch,
    # Like SageAttention, which needs a GPU.
    "no_backward": attention.wrap_attn(torch.no_grad(attention.attention_pytorch)),
}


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
        "weight functions": sum(len(getattr(layer, "weight_function", ())) for layer in layers),
        "aliases": sum(type(weight) is torch.Tensor for weight in model.model.parameters()),
        "gradients": sum(weight.grad is not None for weight in model.model.parameters()),
        "graphs": sum(tensor.grad_fn is not None for tensor in _live_tensors()),
        "kernel": attention.optimized_attention is not KERNELS["default"],
        "in_training": getattr(comfy.model_management, "in_training", False),
    }


@node("Fingerprint", "STRING", value="*", after="*")
def fingerprint(value, after):
    """A digest of all the tensors, keys and plain values that a cached output holds."""

    def described(part):
        if isinstance(part, torch.Tensor):
            return part.dtype, part.shape, part.requires_grad, part.numpy().tobytes()
        if isinstance(part, dict):
            return [(key, described(each)) for key, each in part.items()]
        if isinstance(part, list | tuple):
            return [described(each) for each in part]
        if isinstance(part, ModelPatcher):
            patches = part.model_options, part.wrappers, part.object_patches, part.attachments
            return described(patches)
        return described(vars(part)) if is_dataclass(part) else part

    return hashlib.sha1(repr(described(value)).encode()).hexdigest()


@node("Watched", "MODEL", model="MODEL")
def watched(model):
    """Notes the latents and the timestep of each pass."""

    def note(forward, x, timesteps, *args, **kwargs):
        notes.append((int(timesteps[0]), x.detach().clone()))
        return forward(x, timesteps, *args, **kwargs)

    model, notes = model.clone(), []
    model.add_wrapper("diffusion_model", note)
    model.set_attachments("notes", notes)
    return model


@node("Passes", "TEST_RESULT", model="MODEL", after="LATENT")
def passes(model, after):
    """Those noted since it was last asked."""
    notes = model.get_attachment("notes")
    found = tuple(notes)
    notes.clear()
    return found


@node("RawMaps", "TEST_RESULT", latent="LATENT")
def raw_maps(latent):
    return anagram("nodes.host.capture").captured_maps(latent["samples"])


@node("Spotted", "LATENT", channels="INT", value="FLOAT")
def spotted(channels, value):
    """A latent of 7 by 10 cells, with `value` in rows 2 and 3 of columns 6 and 7."""
    samples = torch.full((1, channels, 7, 10), 0.1)
    samples[..., 2:4, 6:8] = value
    return {"samples": samples}


def _live_tensors():
    """Those that only the collector of cycles would free count too."""
    return [each for each in gc.get_objects() if issubclass(type(each), torch.Tensor)]


@node("Gradients", "TEST_RESULT", **PAIR, check="BOOLEAN", kernel="STRING", lean="BOOLEAN")
def gradients(model, first, second, check, kernel, lean):
    """One guided prediction's gradients, taken just where the sampler would take them.

    A `kernel` is set as the host's launch flags set it. `lean` is gradient checkpointing.
    """
    settings = anagram("anagram_core.settings").PRESETS["published"]
    job = anagram("nodes.host.conditioning").job_of([first, second], settings, (64, 64), [0])
    guider = anagram("nodes.host.guider").S2COGuider(model, [first, second], job)
    found = {"fast": guider.plain}

    def measure(guided, fusion, _vae, _settings, sigmas, *_):
        guided.denoiser.prepare(anagram("anagram_core.s2co.denoiser").Batch((), 0, True, lean))
        generator = torch.Generator().manual_seed(0)

        def draw(*shape):
            return torch.randn(shape, generator=generator)

        with torch.no_grad():
            grid = guided(torch.zeros(2, 1, 4, 8, 8), sigmas[2], 1.5)[1].shape
        weights = draw(2, 1, 4, 8, 8), 100 * draw(*grid)

        def loss(latent, null):
            uncond = replace(guided.uncond, embedding=null)
            denoised, maps = replace(guided, uncond=uncond)(latent, sigmas[2], 1.5)
            noise = (latent - denoised) / sigmas[2]
            return (noise * weights[0]).sum() + (maps * weights[1]).sum()

        point = [draw(2, 1, 4, 8, 8), draw(*guided.uncond.embedding.shape)]
        leaves = [tensor.clone().requires_grad_() for tensor in point]
        found["latent"], found["null"] = claimed = torch.autograd.grad(loss(*leaves), leaves)
        if check:
            found["slope_error"] = max(_slope_errors(loss, point, claimed, draw))
        nothing = torch.zeros(1, 2, 1, 4, 8, 8)
        return anagram("anagram_core.s2co.result").Result(
            fusion, settings, nothing, None, torch.zeros(1)
        )

    changes = [(vars(anagram("anagram_core.s2co.pipeline")), "sample", measure)]
    changes.append((vars(attention), "optimized_attention", KERNELS[kernel]))
    with anagram("anagram_core.models.patching").swapped(changes):
        guider.paint(seed=0)
    return found


@node("Cramped", "TEST_RESULT", **PAIR, room="FLOAT", worth="INT")
def cramped(model, first, second, room, worth):
    """Sample three pictures where the free memory is `room` times one picture's need.

    A batch is `worth` making of so many.
    """
    memory, recomputed, batches = anagram("anagram_core.models.memory"), [], []
    pipeline, checkpoint = anagram("anagram_core.s2co.pipeline"), memory.checkpoint
    sample, free = pipeline.sample, comfy.model_management.get_free_memory(model.load_device)

    def counted_checkpoint(*args, **kwargs):
        recomputed.append(1)
        return checkpoint(*args, **kwargs)

    def counted_sample(*args):
        samples = sample(*args)
        batches.append(len(samples.diverged))
        return samples

    changes = [
        (vars(anagram("nodes.host.memory")), "bytes_per_cell", lambda *_: free / room / (4 * 64)),
        (vars(anagram("anagram_core.s2co.batching")), "_CPU_PIXELS", worth * 64 * 64),
        (vars(memory), "checkpoint", counted_checkpoint),
        (vars(pipeline), "sample", counted_sample),
    ]
    optimizer = anagram("anagram_core.settings").Optimizer(2, 1, 1e-3, 1e-3, 30.0)
    widgets = {"steps": 2, "cfg": 0, "drafts": 0, "independence": -1}
    latent = {"samples": torch.zeros(3, 4, 8, 8)}
    with anagram("anagram_core.models.patching").swapped(changes):
        result = (
            anagram("nodes.sampling")
            .Sampler.PREPARE_CLASS_CLONE({})
            .execute(
                model, latent, 0, "published", optimizer, prompt_1=first, prompt_2=second, **widgets
            )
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


NODES = [
    Keep,
    imported,
    leftovers,
    fingerprint,
    watched,
    passes,
    raw_maps,
    spotted,
    gradients,
    cramped,
]
