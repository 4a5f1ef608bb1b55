"""What a threshold on a score buys: accuracy on the images kept, and recall for false alarms.

Each function takes one fit's test images. The scores of different fits need not share a scale, so
it is their curves that are averaged, at the same shares, and never their scores that are pooled.
"""

from typing import NamedTuple

import numpy as np

from pictolex.tasks.roc import auroc, counts_by_score, recall_at

ACCEPTED = np.arange(5, 101) / 100
"""The shares of images at which the accuracy is given."""
FALSE_ALARMS = np.union1d(np.arange(100) / 1000, np.arange(10, 101) / 100)
"""The false-positive rates at which the recall is given. The low ones matter most."""


class Roc(NamedTuple):
    """The area under an ROC curve, and its recall at each of `FALSE_ALARMS`."""

    area: float
    recalls: np.ndarray


def accepted_accuracy(is_right: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The accuracy on the surest images, at each of `ACCEPTED`. Equally sure ones count alike."""
    _, level, images = np.unique(-confidence, return_inverse=True, return_counts=True)
    taken, right = (np.append(0, np.cumsum(own)) for own in (images, np.bincount(level, is_right)))
    wanted = ACCEPTED * len(is_right)
    return np.interp(wanted, taken, right) / wanted


def roc(is_positive: np.ndarray, scores: np.ndarray) -> Roc:
    """The recall at a rate is the best that a threshold gives without passing that rate."""
    counts = counts_by_score(scores, is_positive)
    return Roc(auroc(counts), recall_at(counts, FALSE_ALARMS))
