"""Where a model's name points."""

import hashlib
import re
from pathlib import Path

from ..errors import AnagramError

POCKET = Path(__file__).parents[1] / "pocket"
JUDGE = "google/siglip-base-patch16-224"
_LARGE_BYTES = 500 * 2**20
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_CHECKPOINT_SUFFIXES = (".safetensors", ".ckpt", ".pt", ".pth", ".bin")


def locate(name: str) -> Path | None:
    """The model's path, or None for a hub name."""
    path = POCKET if name == "pocket" else Path(name).expanduser()
    if path.is_dir() and not (path / "model_index.json").is_file():
        raise AnagramError(
            f"The folder {name} has no model_index.json. Give a diffusers pipeline's folder, "
            "or a .safetensors checkpoint."
        )
    if path.is_file() and path.suffix != ".safetensors":
        raise AnagramError(f"{name} is not a .safetensors file. Other formats can run code.")
    if path.exists():
        return path
    if _HUB_NAME.fullmatch(name) and not name.endswith(_CHECKPOINT_SUFFIXES):
        return None
    raise AnagramError(
        f"There is no model at {name}. Give 'pocket', a folder, a .safetensors file, "
        "or a hub name such as stabilityai/sdxl-turbo."
    )


def is_at_hand(name: str) -> bool:
    """Whether loading the model would start no download."""
    from huggingface_hub import try_to_load_from_cache

    if name == "pocket" or Path(name).exists():
        return True
    return bool(_HUB_NAME.fullmatch(name) and try_to_load_from_cache(name, "model_index.json"))


def is_large(name: str) -> bool:
    """Whether the model is of SD's size or more. One that is still to be downloaded is."""
    path = locate(name)
    if path is None:
        return True
    weights = [path] if path.is_file() else path.rglob("*.safetensors")
    return sum(file.stat().st_size for file in weights) > _LARGE_BYTES


def fingerprint(name: str | None) -> list[str]:
    """Tells one local model's weights and configuration from another's. A hub name has none."""
    path = Path(POCKET if name == "pocket" else name or "").expanduser()
    if not name or not path.exists():
        return []
    files = (
        [path] if path.is_file() else [*path.rglob("*.safetensors"), *path.rglob("*config.json")]
    )
    digest = hashlib.sha256()
    for file in sorted(files):
        with file.open("rb") as content:
            size = file.stat().st_size
            for part in range(64):  # reading gigabytes whole would take longer than loading them
                content.seek(size * part // 64)
                digest.update(content.read(4096))
    return [digest.hexdigest()]


def locate_judge(name: str) -> str:
    """A judge's folder or hub name."""
    path = POCKET / "judge" if name == "pocket" else Path(name).expanduser()
    if path.is_dir():
        return str(path)
    if _HUB_NAME.fullmatch(name):
        return name
    raise AnagramError(
        f"There is no judge at {name}. Give 'pocket', a folder, or a hub name such as {JUDGE}."
    )
