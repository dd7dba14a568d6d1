"""Model patches of the kinds that other packs make. Their tensors are inference tensors."""

import time

import torch
from comfy.ldm.modules.attention import optimized_attention
from comfy.model_management import interrupt_current_processing

from .schema import node


@node("Patch", "MODEL", model="MODEL", kind="STRING")
def patch(model, kind):
    model = model.clone()
    _KINDS[kind](model)
    return model


def _idle(model):
    def check(query, context, value, options):
        assert set(options["cond_or_uncond"]) <= {0, 1}
        return query, context, value

    model.set_model_attn2_patch(check)


def _attn2_patch(model):
    gain, calls = torch.tensor([1.5]), torch.zeros(1)

    def amplify(query, context, value, _):
        calls.add_(1)
        return query * gain, context, value * gain

    model.set_model_attn2_patch(amplify)


def _attn2_replace(model):
    image = torch.randn(1, 4, 128, generator=torch.Generator().manual_seed(0))

    def attend_to_image_too(query, key, value, options):  # as IP-Adapter does
        extra = image.expand(len(query), -1, -1)
        output = optimized_attention(query, key, value, options["n_heads"])
        return output + optimized_attention(query, extra, extra, options["n_heads"])

    model.set_model_attn2_replace(attend_to_image_too, "middle", 0)


def _kernel_without_backward(model):
    def attend(kernel, *args, **kwargs):
        return kernel(*args, **kwargs).detach()

    model.model_options["transformer_options"]["optimized_attention_override"] = attend


def _one_at_a_time(model):
    """Makes the host believe that only one conditioning fits in memory."""
    model.add_object_patch("memory_usage_factor", 1e9)


def _in_the_backward_pass(event):
    def arm(hidden, _):
        if hidden.requires_grad:
            hidden.register_hook(lambda _: event())
        return hidden

    return lambda model: model.set_model_input_block_patch(arm)


def _fail():
    raise RuntimeError("a fault in the backward pass")


def _run_out_of_memory():
    raise torch.OutOfMemoryError("out of memory in the backward pass")


def _exhausting_once(model):
    failed = set()  # a run's conditionings have uuids of their own

    def arm(hidden, options):
        if hidden.requires_grad and not failed & set(options["uuids"]):
            failed.update(options["uuids"])
            hidden.register_hook(lambda _: _run_out_of_memory())
        return hidden

    model.set_model_input_block_patch(arm)


def _function_wrapper(model):
    def damp(apply_model, call):
        return 0.8 * apply_model(call["input"], call["timestep"], **call["c"])

    model.set_model_unet_function_wrapper(damp)


def _slow(model):
    """The host drops progress that comes within 0.1 s of the last."""

    def wait(apply_model, call):
        time.sleep(0.1)
        return apply_model(call["input"], call["timestep"], **call["c"])

    model.set_model_unet_function_wrapper(wait)


_KINDS = {
    "slow": _slow,
    "function_wrapper": _function_wrapper,
    "exhausting_once": _exhausting_once,
    "idle": _idle,
    "attn2_patch": _attn2_patch,
    "attn2_replace": _attn2_replace,
    "kernel_without_backward": _kernel_without_backward,
    "one_at_a_time": _one_at_a_time,
    "failing_backward": _in_the_backward_pass(_fail),
    "exhausting_backward": _in_the_backward_pass(_run_out_of_memory),
    "cancelling_backward": _in_the_backward_pass(interrupt_current_processing),
}
NODES = [patch]
