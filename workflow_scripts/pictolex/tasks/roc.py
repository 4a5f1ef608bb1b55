"""ROC figures from how many good and how many faulty cases have each score.

Counts serve images, resampled images and pixels alike, and need no slow import.
"""

from typing import Any

import numpy as np

RECALL_PERCENT = (1, 5, 10)
"""The false alarms at which recall is reported."""


def counts_by_score(scores: np.ndarray, is_faulty: np.ndarray) -> np.ndarray:
    """(2, levels): the good and the faulty images with each score, from the lowest up."""
    return counts_by_level(np.unique(scores, return_inverse=True)[1], is_faulty)


def counts_by_level(levels: np.ndarray, is_faulty: np.ndarray, weights: Any = 1) -> np.ndarray:
    """The same, from the scores' ranks among the distinct scores, and each image's weight."""
    return np.array([np.bincount(levels, own * weights) for own in (~is_faulty, is_faulty)])


def auroc(counts: np.ndarray) -> float:
    """How often a faulty case scores above a good one. A tie counts half."""
    good, faulty = counts.astype(np.float64)
    return float(faulty @ (np.cumsum(good) - good / 2) / (good.sum() * faulty.sum()))


def recall_at(counts: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """The best recall that a threshold gives without passing each share of false alarms."""
    from_the_top = np.pad(np.cumsum(counts[:, ::-1], axis=1), ((0, 0), (1, 0)))
    alarms, recalls = from_the_top / from_the_top[:, -1:]
    return recalls[np.searchsorted(alarms, false_alarms + 1e-12) - 1]
