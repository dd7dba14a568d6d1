"""Small models, and models whose weights are stored as on a GPU that is short of memory."""

import copy

import comfy.cldm.cldm
import comfy.controlnet
import comfy.model_management
import comfy.ops
import comfy.sd
import comfy.supported_models
import comfy.utils
import folder_paths
import torch
import torch.nn.functional as F
from comfy.sdxl_clip import SDXLClipModel

from .families import randomized
from .schema import node

CPU = torch.device("cpu")
FP8 = torch.float8_e4m3fn


class SmallSDXL(comfy.supported_models.SDXL):
    """Lets the stock loader recognize `benchmarks.random_sdxl --small`."""

    unet_config = {"model_channels": 32, "context_dim": 96, "adm_in_channels": 1600}  # noqa: RUF012

    def clip_target(self, state_dict=None):
        sizes = {
            f"clip_{name}_model_config": {
                "hidden_size": width,
                "intermediate_size": 4 * width,
                "num_hidden_layers": 3,
                "num_attention_heads": 1,
            }
            for name, width in (("l", 32), ("g", 64))
        }
        target = super().clip_target(state_dict)
        target.clip = lambda model_options, **rest: SDXLClipModel(
            model_options=model_options | sizes, **rest
        )
        return target


def _sharing_one_buffer():
    """Layers that stream each weight into one buffer, as newer hosts do on a GPU."""
    buffer = torch.empty(2**20)

    def stream(layer):
        return buffer[: layer.weight.numel()].view_as(layer.weight).copy_(layer.weight)

    class Operations(comfy.ops.manual_cast):
        class Linear(comfy.ops.manual_cast.Linear):
            def forward_comfy_cast_weights(self, x):
                return F.linear(x, stream(self), self.bias)

        class Conv2d(comfy.ops.manual_cast.Conv2d):
            def forward_comfy_cast_weights(self, x):
                return self._conv_forward(x, stream(self), self.bias)

        class GroupNorm(comfy.ops.manual_cast.GroupNorm):
            def forward_comfy_cast_weights(self, x):
                return F.group_norm(x, self.num_groups, stream(self), self.bias, self.eps)

        class LayerNorm(comfy.ops.manual_cast.LayerNorm):
            def forward_comfy_cast_weights(self, x):
                return F.layer_norm(x, self.normalized_shape, stream(self), self.bias, self.eps)

    return Operations


def unet_weights():
    path = folder_paths.get_full_path("checkpoints", "small.safetensors")
    return {
        name.removeprefix("model.diffusion_model."): weight.float()
        for name, weight in comfy.utils.load_torch_file(path).items()
        if name.startswith("model.diffusion_model.")
    }


@node("Stored", "MODEL", storage="STRING")
def stored(storage):
    """The small SDXL, rounded to values that fp8 holds so that every storage is exact."""
    weights = {name: weight.to(FP8).float() for name, weight in unet_weights().items()}
    if storage == "scaled_fp8":
        for name in [name for name in weights if weights[name].ndim == 2]:
            weights[name] = weights[name] * 2
            weights[name.replace(".weight", ".scale_weight")] = torch.tensor(0.5)
        weights["scaled_fp8"] = torch.zeros(2, dtype=FP8)
    options = {
        "all_fp16": {"dtype": torch.float16},
        "all_bf16": {"dtype": torch.bfloat16},
        "bf16": {"dtype": torch.bfloat16},
        "fp8": {"dtype": FP8},
        "one_buffer": {"custom_operations": _sharing_one_buffer()},
    }
    model = comfy.sd.load_diffusion_model_state_dict(weights, options.get(storage, {}))
    model.model.manual_cast_dtype = torch.float32
    if storage.startswith("all_"):  # as on a GPU: no cast, and half precision throughout
        model.model.manual_cast_dtype = None
        for layer in model.model.modules():
            if hasattr(layer, "comfy_cast_weights"):  # the host takes such a layer to have weights
                layer.comfy_cast_weights = False
    return model


@node("LowVram", "MODEL", model="MODEL", share="FLOAT")
def low_vram(model, share):
    """Loads a share of the weights. The host fetches the rest, with LoRAs, anew in each call."""

    def load_partly(sample, *args, **kwargs):
        patcher = args[0].model_patcher
        patcher.unpatch_model(CPU)
        patcher.patch_model(CPU, lowvram_model_memory=1 + share * patcher.model_size())
        try:
            assert patcher.model.lowvram_patch_counter > 0
            return sample(*args, **kwargs)
        finally:
            patcher.unpatch_model(CPU)
            patcher.patch_model(CPU)

    model = model.clone()
    model.add_wrapper("sampler_sample", load_partly)
    return model


@node("Displacing", "VAE", vae="VAE")
def displacing(vae):
    """Needs so much room that the host unloads every other model for it."""

    def making_room(run):
        def call(data):
            comfy.model_management.unload_all_models()
            return run(data)

        return call

    greedy = copy.copy(vae)
    greedy.decode, greedy.encode = making_room(vae.decode), making_room(vae.encode)
    return greedy


@node("ControlNet", "CONTROL_NET", model="MODEL")
def control_net(model):
    config = model.model.model_config.unet_config | {"hint_channels": 3}
    network = randomized(comfy.cldm.cldm.ControlNet(**config))
    return comfy.controlnet.ControlNet(network, load_device=CPU)


@node("WithoutCrossAttention", "MODEL", model="MODEL")
def without_cross_attention(model):
    config = model.model.model_config
    config = type(config)(config.unet_config | {"transformer_depth_middle": -1})
    for levels in ("transformer_depth", "transformer_depth_output"):
        config.unet_config[levels] = [0] * len(config.unet_config[levels])
    return type(model)(config.get_model({}), CPU, CPU)


@node("Narrowed", "CONDITIONING", conditioning="CONDITIONING")
def narrowed(conditioning):
    """As from a text encoder of another width."""
    return [[embedding[..., :32], options] for embedding, options in conditioning]


NODES = [stored, low_vram, displacing, control_net, without_cross_attention, narrowed]
