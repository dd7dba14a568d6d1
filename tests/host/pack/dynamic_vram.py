"""The host's dynamic VRAM with no GPU: the device cpu:0 plays the card, and tensors its memory.

Only the card is a stand-in. No function of the host is replaced.
"""

import sys
from functools import cache
from types import SimpleNamespace

import comfy.model_patcher
import torch

import nodes

from .families import CPU
from .schema import node

CARD = torch.device("cpu", 0)  # unequal to the CPU that the weights are on


class Vbar:
    """Stands in for comfy-aimdo's allocator, which needs a GPU.

    Of each three weights, one stays resident, one never fits, and one is overwritten as soon as
    the host unpins it.
    """

    def __init__(self, _size, _device):
        self.memory, self.evictions = [], []

    def alloc(self, size):
        self.memory.append(torch.empty(size, dtype=torch.uint8))
        self.evictions.append(0)
        return self, len(self.memory) - 1, size

    def fault(self, index, _size):
        """A signature that stays the same while the memory does, or None if there is no room."""
        return None if index % 3 == 1 else self.evictions[index].to_bytes(4)

    def unpin(self, index, _size):
        if index % 3 == 2:
            self.memory[index].fill_(0xFF)  # NaN, as a float
            self.evictions[index] += 1

    def prioritize(self):
        pass

    def loaded_size(self):
        return 0

    def free_memory(self, _size):
        return 0


@cache
def _plug_in_the_card():
    """For good, as the host calls on the card whenever it unloads. Other models never reach it."""
    import comfy_aimdo  # older hosts have none

    comfy_aimdo.model_vbar.ModelVBAR = Vbar
    comfy_aimdo.torch.aimdo_to_tensor = lambda alloc, _device: alloc[0].memory[alloc[1]]
    comfy_aimdo.host_buffer.HostBuffer = lambda *_: SimpleNamespace(size=0)
    where = torch.Tensor.device.__get__

    def device(tensor):
        """A dynamic layer's input says that it is on the card. torch reads a name as a device."""
        names = sys._getframe(1).f_locals
        on_card = names.get("input") is tensor and hasattr(names.get("s"), "_v")
        return str(CARD) if on_card else where(tensor)

    torch.Tensor.device = property(device)


def _patcher(model):
    class OnAnyDevice(comfy.model_patcher.ModelPatcherDynamic):
        def __new__(cls, *_, **__):  # the host's would hand a CPU an ordinary patcher
            return object.__new__(cls)

    return OnAnyDevice(model, CARD, CPU)


@node("DynamicVram", "MODEL", unet_name="STRING")
def dynamic_vram(unet_name):
    """Needs --disable-pinned-memory."""
    _plug_in_the_card()
    (loaded,) = nodes.UNETLoader().load_unet(unet_name, "default")
    return _patcher(loaded.model)


@node("Evictions", "INT", model="MODEL", after="*")
def evictions(model, after):
    return sum(model.model.dynamic_vbars[CARD].evictions)


NODES = [dynamic_vram, evictions]
