"""Opening a diffusers pipeline: the pocket model, a folder, a file or a hub name."""

from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from ..errors import AnagramError
from ..sources import locate


def open_pipeline(name: str, dtype: torch.dtype, config: str | None) -> Any:
    import diffusers
    import transformers

    path = locate(name)
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        if path is not None:
            library.utils.logging.disable_progress_bar()
    single_file = path is not None and path.is_file()
    if config and not single_file:
        raise AnagramError(f"{name} has a configuration of its own. Leave out --config.")
    try:
        if single_file:
            return _from_single_file(str(path), dtype, config)
        return _from_pretrained(str(path or name), dtype)
    except (OSError, ValueError, SafetensorError) as error:
        if single_file:
            cure = (
                "Check that it is a whole SD or SDXL checkpoint. Its configuration and tokenizer "
                "come from the hub; without a connection, give a pipeline's folder as --config."
            )
        else:
            cure = "Check the name, that the download is whole, and your access to the hub."
        raise AnagramError(f"The model {name} did not load. {cure}\n{error}") from error


def _from_pretrained(source: str, dtype: torch.dtype) -> Any:
    from diffusers import DiffusionPipeline

    options = {"dtype": dtype, "use_safetensors": True}
    try:
        # Half the download, where the model has such files.
        return DiffusionPipeline.from_pretrained(source, variant="fp16", **options)
    except ValueError:
        return DiffusionPipeline.from_pretrained(source, **options)


def _from_single_file(path: str, dtype: torch.dtype, config: str | None) -> Any:
    import diffusers

    with safe_open(path, "pt") as checkpoint:
        keys = checkpoint.keys()
    is_xl = any(key.startswith("conditioner.") for key in keys)
    kind = diffusers.StableDiffusionXLPipeline if is_xl else diffusers.StableDiffusionPipeline
    pipeline = kind.from_single_file(path, dtype=dtype, config=config)
    if "v_pred" in keys:
        pipeline.scheduler.register_to_config(prediction_type="v_prediction")
    return pipeline
