"""Classify images by their visual words and how those words are arranged."""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that planning and the command line start quickly.
_EXPORTS = {
    "AnomalyDetector": "models.outliers",
    "ImageClassifier": "models.estimator",
    "InputError": "core.errors",
    "NgramModel": "classifiers.language.models",
    "dense_sift": "features.algorithms.dense_sift",
    "hessian_affine": "features.algorithms.hessian",
    "load_model": "models.model",
    "read_image": "data.read",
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
    # A wheel has it inside the package, and a checkout has it at the top.
    packaged = package / "workflow/Snakefile"
    return str(packaged if packaged.is_file() else package.parents[1] / "Snakefile")
