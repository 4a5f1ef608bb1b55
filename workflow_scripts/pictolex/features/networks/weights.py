"""Finding a network's files: on disk, in Hugging Face's cache, or on its hub."""

import logging
import os
import re
from pathlib import Path

from pictolex.core.errors import InputError, MissingWeights

FILES = ("config.json", "model.safetensors")
_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-with-registers-small": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
}


def network_files(model: str, revision: str | None, base: Path) -> list[Path]:
    """One .onnx file, or a DINOv2's `FILES`. A hub name is downloaded if it is not cached."""
    path = base / Path(model).expanduser()
    if path.is_dir():
        if missing := [name for name in FILES if not (path / name).is_file()]:
            raise InputError(
                f"The network's folder {path} lacks {' and '.join(missing)}. Copy it there. "
                "Weights must be safetensors, since a pickle such as pytorch_model.bin can run "
                "code."
            )
        return [path / name for name in FILES]
    if path.suffix.lower() == ".onnx" and path.is_file():
        return [path]
    if (
        path.suffix.lower() == ".onnx"
        or path.exists()
        or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model)
    ):
        raise InputError(
            f"There is no network at {path}. Give features.model a hub name such as "
            "facebook/dinov2-small, a folder, or an .onnx file."
        )
    return [_from_hub(model, revision or _REVISIONS.get(model, "main"), name) for name in FILES]


def _from_hub(model: str, revision: str, name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # The library reads it on import.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(model, name, revision=revision), str):
        return Path(cached)
    logging.getLogger(__name__).warning("Downloading %s of %s, once.", name, model)
    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:  # Its errors come from several HTTP libraries, with no common base.
        raise MissingWeights(
            f"The weights of {model} are not on this machine, and could not be downloaded "
            f"({type(error).__name__}). Check the name and the connection. Or, on a machine that "
            f"is online, run `hf download {model} {' '.join(FILES)} --revision {revision} "
            "--local-dir "
            "weights`, copy that folder here, and set `features: {model: weights}`."
        ) from None
