"""Files of the small UNet in the host's quantized formats, and their weights in plain layers."""

import json
from pathlib import Path

import comfy.model_management
import comfy.sd
import folder_paths
import torch
from comfy.quant_ops import QUANT_ALGOS, QuantizedTensor
from safetensors.torch import save_file

from .models import FP8, unet_weights
from .schema import node

_GROUP = 64
_ROTATED = {"convrot_groupsize": _GROUP}
# Formats that take options, and variants of a format: the options go in the file's metadata too.
_OPTIONS = {
    "convrot_w4a4": _ROTATED,
    "asym_w4a8_int8": _ROTATED,
    "int8_tensorwise-convrot": _ROTATED | {"convrot": True, "per_channel": True},
}


@node("QuantizedFormats", "TEST_RESULT")
def quantized_formats():
    return tuple(QUANT_ALGOS)


@node("UnetFile", "STRING", storage="STRING")
def unet_file(storage):
    """Writes it where Load Diffusion Model looks, and returns its name."""
    weights, layers = unet_weights(), {}
    kind, _, variant = storage.partition("-")
    for layer in [name.removesuffix(".weight") for name in weights if weights[name].ndim == 2]:
        weight = weights[f"{layer}.weight"]
        if kind == "scaled_fp8":  # the layout that came before quantization metadata
            weights["scaled_fp8"] = torch.zeros(0, dtype=FP8)
            tensors = _fp8(weight, FP8, "scale_weight") | {"scale_input": torch.tensor(0.25)}
        elif kind.startswith("float8"):
            tensors = _fp8(weight, getattr(torch, kind), "weight_scale")
            tensors["input_scale"] = torch.tensor(0.25)
        elif kind in QUANT_ALGOS and _may_be_packed(layer, weight):
            layout, options = QUANT_ALGOS[kind]["comfy_tensor_layout"], _OPTIONS.get(storage, {})
            tensors = QuantizedTensor.from_float(weight, layout, **options).state_dict("weight")
            if variant == "awq":
                tensors["pre_quant_scale"] = torch.linspace(0.5, 1.5, weight.shape[1])
        else:
            continue
        weights |= {f"{layer}.{name}": tensor.contiguous() for name, tensor in tensors.items()}
        if kind in QUANT_ALGOS:
            layers[layer] = {"format": kind} | _OPTIONS.get(storage, {})
    path = Path(folder_paths.models_dir, "diffusion_models", f"{storage}.safetensors")
    path.parent.mkdir(exist_ok=True)
    metadata = {"_quantization_metadata": json.dumps({"layers": layers})} if layers else None
    save_file(weights, path, metadata)
    return path.name


def _fp8(weight, dtype, scale_name):
    scale = weight.abs().max() / 400
    return {"weight": (weight / scale).to(dtype), scale_name: scale}


def _may_be_packed(layer, weight):
    """The host knows a model by the shape of its label embedding, which packing would change."""
    return weight.shape[1] % _GROUP == 0 and not layer.startswith("label_emb")


@node("Dequantized", "MODEL", model="MODEL")
def dequantized(model):
    """Plain fp32 layers with the weights that `model` has once its LoRAs are merged."""
    comfy.model_management.load_models_gpu([model])
    network, weights = model.model.diffusion_model, {}
    for name in unet_weights():
        layer, kind = network.get_submodule(name.rpartition(".")[0]), name.rpartition(".")[2]
        weight = getattr(layer, kind)
        if kind == "weight" and hasattr(layer, "convert_weight"):
            weight = layer.convert_weight(weight) * getattr(layer, "pre_quant_scale", 1)
        weights[name] = weight.float()
    return comfy.sd.load_diffusion_model_state_dict(weights, {"dtype": torch.float32})


NODES = [quantized_formats, unet_file, dequantized]
