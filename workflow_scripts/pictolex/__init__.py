"""Classify images by their visual words and how those words are arranged."""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that planning and the command line start quickly.
_EXPORTS = {
    "ImageClassifier": "estimator",
    "InputError": "errors",
    "NgramModel": "classifiers.ngram",
    "dense_sift": "features.dense",
    "hessian_affine": "features.hessian",
    "load_model": "model",
    "read_image": "images.read",
}
__all__ = ["snakefile", *_EXPORTS]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'pictolex' has no attribute {name!r}")
    return getattr(import_module(f"pictolex.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)


def snakefile() -> str:
    """The path of the workflow, for Snakemake's `module` directive."""
    package = Path(__file__).parent
    # A wheel has the workflow inside the package, and a checkout has it at the top.
    return str(
        (package / "workflow" if (package / "workflow").is_dir() else package.parents[1])
        / "Snakefile"
    )
