"""Presets: named sets of settings, and nothing more."""

from typing import Any

_ZHANG = {"kind": "svm", "kernel": "intersection", "C": 1}
_TIRILLY = {
    "features": {"kind": "hessian-affine"},
    "vocabulary": {"kind": "tree"},
    "noisy_words": {"enabled": True},
}

PRESETS: dict[str, dict[str, Any]] = {
    "bow": {"vocabulary": {"size": 800}, "classifier": _ZHANG},
    "pouches": {"vocabulary": {"size": 400}, "pouches": {"size": 400}, "classifier": _ZHANG},
    "sentences": {
        **_TIRILLY,
        "redundant_regions": {"enabled": True},
        "encoding": {"kind": "sentences"},
        "classifier": {"kind": "ngram", "order": 2, "smoothing": "linear"},
    },
    "tfidf": {**_TIRILLY, "encoding": {"kind": "tfidf"}, "classifier": {"kind": "svm"}},
    "phrases": {
        "features": {"root": True},
        "vocabulary": {"size": 1000},
        "encoding": {"kind": "sentences", "axis": "grid"},
        "classifier": {
            "kind": "ngram",
            "smoothing": "kneser-ney",
            "pooling": 0.5,
            "calibrate": True,
        },
    },
    "pyramid": {
        "features": {"patch": 16, "stride": 4, "scales": [1, 0.7, 0.5], "root": True},
        "mirror": True,
        "vocabulary": {"size": 1024},
        "pouches": {"size": 256},
        "encoding": {"normalise": "root", "layout": ["1x1", "2x2", "4x4"]},
        "classifier": {"kind": "ridge"},
    },
    "fisher": {
        "features": {"patch": 16, "stride": 4, "scales": [1, 0.7, 0.5, 0.35, 0.25], "root": True},
        "mirror": True,
        "pca": {"size": 64},
        "vocabulary": {"kind": "mixture", "size": 256},
        "encoding": {"kind": "fisher", "layout": ["1x1", "2x2", "3x1"]},
        "classifier": {"kind": "ridge"},
    },
}

COMPARED = ("bow", "pouches", "sentences", "fisher")
"""What a study without `methods` compares."""
BEST = "fisher"
"""What such a study trains."""
