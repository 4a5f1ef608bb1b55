"""Applying a task's correction for rare classes to a classifier's scores."""

from collections.abc import Mapping, Sequence

import numpy as np

Correction = Mapping[str, Sequence[float]]
"""For each class, a `scale` for its lead over the image's mean score, a `slope` for that mean, and
an `offset`. It is empty if the scores need no correction."""


def corrected(scores: np.ndarray, correction: Correction | None) -> np.ndarray:
    """(images, classes) scores after a correction, if there is one."""
    if not correction:
        return scores
    own = {name: np.array(values, scores.dtype) for name, values in correction.items()}
    levels = scores.mean(1, keepdims=True)
    return own["scale"] * (scores - levels) + own["slope"] * levels + own["offset"]


def corrected_factors(factors: np.ndarray, correction: Correction | None) -> np.ndarray:
    """(classes, length) factors of the scores, as those of the corrected scores."""
    return corrected(factors.T, correction and {**correction, "offset": [0]}).T
