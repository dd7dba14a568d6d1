"""Nodes that look at CUDA graphs, and that do what could make one stale."""

import functools
import warnings
from contextlib import ExitStack

import torch
from comfy.ldm.modules import attention
from comfy.model_management import get_torch_device, interrupt_current_processing

from .schema import anagram, node

_undo = ExitStack()


def _swap(mapping, key, value):
    _undo.enter_context(anagram("anagram_core.models.patching").swapped([(mapping, key, value)]))


def _halved(function):
    return functools.wraps(function)(lambda *args, **kwargs: 0.5 * function(*args, **kwargs))


def _hook(network):
    _undo.enter_context(network.middle_block[1].register_forward_hook(lambda _, __, y: 0.5 * y))


def _forward(network):
    layer = network.middle_block[1]
    _swap(vars(layer), "forward", _halved(layer.forward))


def _method(_network):
    _undo.callback(setattr, attention.GEGLU, "forward", attention.GEGLU.forward)
    attention.GEGLU.forward = _halved(attention.GEGLU.forward)


def _function(_network):
    _swap(vars(torch.nn.functional), "gelu", _halved(torch.nn.functional.gelu))


def _padding(network):
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            _swap(vars(layer), "padding_mode", "circular")


_MEDDLING = {
    "hook": _hook,
    "forward": _forward,
    "method": _method,
    "function": _function,
    "padding": _padding,
    "nothing": lambda _: None,
}


@node("Meddle", "TEST_RESULT", model="MODEL", kind="STRING", again="*")
def meddle(model, kind, again):
    """Changes the shared model behind the host's back, until next time, as some packs do."""
    _undo.close()
    network = model.model.diffusion_model
    _MEDDLING[kind](network)
    foreign, layers = anagram("nodes.host.foreign"), list(network.modules())
    return {"stock": foreign.is_stock(layers), "settings": repr(foreign.settings_of(layers))}


@node("Recorded", "INT", again="*")
def recorded(again):
    return len(anagram("nodes.host.recordings").recordings_on(get_torch_device()).recorder._passes)


@node("CancelWhileRecording", "INT", again="*")
def cancel_while_recording(again):
    graphs = anagram("anagram_core.models.graphs")
    recording = graphs._recording

    def cancelled(*args):
        _undo.close()
        interrupt_current_processing()
        return recording(*args)

    _swap(vars(graphs), "_recording", cancelled)
    return 0


@node("Waits", "INT", again="*")
def waits(again):
    """How often the optimizer waited for the GPU since this last ran."""
    global _waits
    found, _waits = len(_waits), []
    sampling = anagram("anagram_core.s2co.sampling")
    _undo.close()
    optimize = sampling.optimize

    def watched(*args):
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                return optimize(*args)
            finally:
                torch.cuda.set_sync_debug_mode("default")
                _waits.extend(each for each in caught if "synchronizing" in str(each.message))
                print([(w.filename, w.lineno) for w in _waits], flush=True)

    _swap(vars(sampling), "optimize", watched)
    return found


_waits = []
NODES = [meddle, recorded, cancel_while_recording, waits]
