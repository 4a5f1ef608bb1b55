"""Presets: named sets of settings, and nothing more."""

from typing import Any

_ZHANG = {"kind": "svm", "kernel": "intersection"}
_TIRILLY = {
    "features": {"kind": "hessian-affine"},
    "vocabulary": {"kind": "tree"},
    "noisy_words": {"enabled": True},
}
_FINE: dict[str, Any] = {
    "stride": 4,
    "scales": [1, 0.7, 0.5],
    "root": True,
    "min_contrast": 0.5,
    "min_side": 192,
}
_MIXTURE: dict[str, Any] = {"kind": "mixture", "size": 128, "shortlist": 48}
_FISHER = {"kind": "fisher", "layout": ["1x1", "2x2"], "per_word": True, "temperature": 4}
_PLACED = {"size": 62, "position": 1.2}
_COLOUR: dict[str, Any] = {"kind": "colour", "patch": 12, "stride": 3, "scales": [0.5, 0.25]}
_DEEP: dict[str, Any] = {
    "features": {"kind": "network"},
    "pca": {"size": 256, "whiten": 0.5},
    "vocabulary": {"size": 32, "sample": 30_000, "iterations": 10},
    "encoding": {"kind": "vlad", "per_word": False},
    "classifier": {"kind": "ridge"},
    "join": {
        "embedding": {"encoding": {"kind": "embedding"}},
        "middle": {"features": {"blocks": [-4]}},
    },
}
_TURNED: dict[str, Any] = {"features": {"side": 140}, "rotate": True}
_COARSE: dict[str, Any] = {"patch": 24, "stride": 2, "scales": [0.4, 0.33, 0.27, 0.22, 0.18]}
_OUTLINE: dict[str, Any] = {"stride": 1, "scales": [0.15, 0.12, 0.09]}
_PLACED_COLOUR = {"size": 30, "position": 0.5}
_INSPECTION: dict[str, Any] = {
    "vocabulary": {"size": 96, "sample": 20_000, "iterations": 15},
    "encoding": {"kind": "cells"},
    "classifier": {"kind": "inspector"},
}
_SMALL = {"stride": 8, "min_side": 256, "max_side": 256}


def _fisher_branch(features: dict[str, Any], pca: dict[str, Any]) -> dict[str, Any]:
    """One of the branches of `fisher`, spelt out so that it can join a network's."""
    return {
        "features": features,
        "mirror": True,
        "pca": pca | {"whiten": 0},
        "vocabulary": _MIXTURE | {"sample": 76_800, "iterations": 25},
        "encoding": _FISHER,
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
        "features": {"root": True, "min_side": 192},
        "vocabulary": {"size": 1000},
        "encoding": {"kind": "sentences", "axis": "grid"},
        "classifier": {
            "kind": "ngram",
            "smoothing": "kneser-ney",
            "pooling": 0.1,
            "calibrate": True,
        },
        "join": {
            "medium": {"features": {"stride": 4, "scales": [0.5]}},
            "coarse": {"features": {"stride": 4, "scales": [0.25]}},
        },
    },
    "pyramid": {
        "features": _FINE,
        "mirror": True,
        "vocabulary": {"size": 2048, "iterations": 15, "shortlist": 192},
        "pouches": {"size": 256, "window": 32, "stride": 4},
        "encoding": {"normalise": "fourth-root", "layout": ["1x1", "2x2", "3x3", "4x4"]},
        "classifier": {"kind": "ridge"},
        "join": {
            "medium": {"features": {"stride": 2, "scales": [0.5, 0.4, 0.32, 0.25]}, "pouches": 0},
            "colour": {
                "features": _COLOUR,
                "vocabulary": {"size": 256, "shortlist": 64},
                "pouches": 0,
                "encoding": {"layout": ["1x1", "2x2"]},
            },
        },
    },
    # The fine branch knows no positions, so that it suits textures. The others describe shapes.
    "fisher": {
        "features": _FINE,
        "mirror": True,
        "pca": {"size": 64},
        "vocabulary": _MIXTURE,
        "encoding": _FISHER,
        "classifier": {"kind": "ridge"},
        "join": {
            "medium": {"features": {"scales": [0.5, 0.35, 0.25]}, "pca": _PLACED},
            "coarse": {"features": _COARSE, "pca": _PLACED},
            "outline": {"features": _OUTLINE, "pca": _PLACED},
            "colour": {"features": _COLOUR, "pca": _PLACED_COLOUR},
        },
    },
    "embedding": {
        "features": {"kind": "network"},
        "encoding": {"kind": "embedding"},
        "classifier": {"kind": "ridge"},
    },
    "deep": _DEEP,
    # What `deep` stands for where images have keywords.
    "peaks": {
        **_DEEP,
        "features": {"kind": "network", "side": 168, "blocks": [-4, -1]},
        "vocabulary": {"size": 512, "sample": 30_000, "iterations": 6},
        "encoding": {"kind": "peaks"},
        "join": {"embedding": _DEEP["join"]["embedding"]},
    },
    # The turned branches help where images have no "up", and get little weight elsewhere.
    "hybrid": {
        **_DEEP,
        "features": {"kind": "network", "side": 224},
        "join": {
            **_DEEP["join"],
            "turned": _TURNED,
            "turned-embedding": _TURNED | _DEEP["join"]["embedding"],
            "turned-middle": _TURNED | {"features": {"side": 140, "blocks": [-4]}},
            "coarse": _fisher_branch({"kind": "dense"} | _FINE | _COARSE, _PLACED),
            "outline": _fisher_branch({"kind": "dense"} | _FINE | _OUTLINE, _PLACED),
            "colour": _fisher_branch(_COLOUR | {"min_side": 192}, _PLACED_COLOUR),
        },
    },
    "anomaly": {
        **_INSPECTION,
        "features": {"kind": "network", "side": 280, "keep_shape": True, "depth": 9, "blocks": -1},
        "pca": {"size": 384},
        "join": {
            "colour": {
                "features": {"kind": "colour", "patch": 8, **_SMALL},
                "pca": {"size": 8},
                "vocabulary": {"size": 16},
                "encoding": {"components": 0, "patches": False},
            }
        },
    },
    "anomaly-classic": {
        **_INSPECTION,
        "features": {"patch": 32, "root": True, "min_contrast": 0.5, **_SMALL},
        "pca": {"size": 128},
        "join": {
            "colour": {
                "features": {"kind": "colour", "patch": 16},
                "pca": {"size": 48},
                "vocabulary": {"size": 16},
                "encoding": {"components": 16},
            }
        },
    },
}
