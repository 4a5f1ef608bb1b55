"""Digests of our code and libraries, which key both the results and the compiled kernels.

A digest describes the files on disk, but a process runs what it imported. The two agree as long as
no file has been written since this module was imported, which `edited_files` checks.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
# The libraries whose arithmetic reaches a result, by the name that imports them.
LIBRARIES = {
    "cv2": "opencv-contrib-python-headless",
    "imagecodecs": "imagecodecs",
    "matplotlib": "matplotlib",
    "nltk": "nltk",
    "numba": "numba",
    "numpy": "numpy",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "PIL": "pillow",
    "pi_heif": "pi-heif",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "tifffile": "tifffile",
}
# Matching lines is twenty times as quick as parsing, and finds imports inside functions too.
_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def code_digest(modules: Iterable[str], versions: Mapping[str, str] | None = None) -> str:
    """A hash of some modules' source, of all that they import and of their libraries' versions.

    `versions` are those of another environment, by the keys of `LIBRARIES`.
    """
    version = versions.__getitem__ if versions else library_version
    used = _with_imports(frozenset(modules))
    return digest({name: version(name) if name in LIBRARIES else _parse(name)[0] for name in used})


def edited_files(modules: Iterable[str]) -> list[Path]:
    """The files behind `code_digest` that were written since this process began, even if undone."""
    files = [file for name in _with_imports(frozenset(modules)) for file in _files(name)]
    return sorted(file for file in files if _stamp(file) != _FIRST_STAMPS.get(file))


@cache
def library_version(module: str) -> str:
    """The installed version of one of `LIBRARIES`."""
    try:
        return metadata.version(LIBRARIES[module])
    except metadata.PackageNotFoundError:  # conda packages OpenCV under another name.
        return import_module(module).__version__


@cache
def _with_imports(modules: frozenset[str]) -> set[str]:
    """These modules, and those of ours and the libraries that they import, however indirectly."""
    found: set[str] = set()
    waiting = set(modules)
    while waiting:
        found.add(name := waiting.pop())
        if name not in LIBRARIES:
            waiting |= _parse(name)[1] - found
    return found


@cache
def _parse(module: str) -> tuple[str, set[str]]:
    """The digest of one of our modules, and what it imports."""
    texts = [file.read_text("utf-8") for file in _files(module)]
    names = set()
    for plain, parent, members in _IMPORT.findall(texts[0] if texts else ""):
        names |= {plain or parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", members))}
    libraries = {name.partition(".")[0] for name in names} & LIBRARIES.keys()
    return digest(texts), libraries | (names & _SOURCES.keys())


@cache
def _files(module: str) -> list[Path]:
    """A module's source and its template, or the file that an upgrade of a library replaces."""
    if module in LIBRARIES:
        spec = find_spec(module)
        return [Path(spec.origin)] if spec and spec.origin else []
    return _SOURCES.get(module, [])


def _find_sources() -> dict[str, list[Path]]:
    sources: dict[str, list[Path]] = {}
    for file in (*PACKAGE.rglob("[!_]*.py"), *PACKAGE.rglob("*.html")):
        name = ".".join((PACKAGE.name, *file.with_suffix("").parts[len(PACKAGE.parts) :]))
        sources.setdefault(name, []).append(file)
    return sources


def _stamp(file: Path) -> tuple[int, int] | None:
    """The inode and its change time, which unlike the modification time cannot be set back."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_ctime_ns


_SOURCES = _find_sources()
_FIRST_STAMPS = {file: _stamp(file) for name in (*_SOURCES, *LIBRARIES) for file in _files(name)}
