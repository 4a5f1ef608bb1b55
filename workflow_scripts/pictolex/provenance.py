"""Digests of our own code, which key both the results and the compiled kernels."""

import hashlib
import json
import re
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent
# The libraries whose arithmetic reaches a result, by the name that imports them.
LIBRARIES = {
    "cv2": "opencv-contrib-python-headless",
    "imagecodecs": "imagecodecs",
    "nltk": "nltk",
    "numba": "numba",
    "numpy": "numpy",
    "PIL": "pillow",
    "pillow_heif": "pillow-heif",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "tifffile": "tifffile",
}
# Matching lines is twenty times as quick as parsing, and finds imports inside functions too.
_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@cache
def code_digest(*modules: str) -> str:
    """A hash of these modules' source, of all that they import and of their libraries' versions."""
    seen: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in seen:
            seen[module], imported = _examine(module)
            waiting += imported
    return digest({module: state for module, state in seen.items() if state})


@cache
def library_version(module: str) -> str:
    """The installed version of one of `LIBRARIES`."""
    try:
        return metadata.version(LIBRARIES[module])
    except metadata.PackageNotFoundError:  # conda packages OpenCV under another name.
        return import_module(module).__version__


@cache
def _examine(module: str) -> tuple[str, list[str]]:
    top, *inner = module.split(".")
    if top in LIBRARIES:
        return library_version(top), []
    file = PACKAGE.joinpath(*inner).with_suffix(".py")
    if top != PACKAGE.name or not inner or not file.is_file():
        return "", []
    source = file.read_text(encoding="utf-8")
    imported = []
    for plain, parent, names in _IMPORT.findall(source):
        imported += [plain or parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    template = file.with_suffix(".html")
    return digest([source, template.is_file() and template.read_text("utf-8")]), imported
