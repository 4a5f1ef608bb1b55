"""How well keywords are ranked and chosen.

A keyword's average precision is the mean, over the images that have it, of the precision among the
images that score at least as high. It is scikit-learn's, which takes longer to import than to run.
"""

from typing import NamedTuple

import numpy as np


class Counts(NamedTuple):
    """For each keyword, the images that have it, those that were given it, and those with both."""

    true: np.ndarray
    given: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, given: np.ndarray) -> "Counts":
        """From two (images, keywords) masks."""
        return cls(truth.sum(0), given.sum(0), (truth & given).sum(0))

    @property
    def precision(self) -> np.ndarray:
        """0 for a keyword that was never given."""
        return self.hits / np.maximum(self.given, 1)

    @property
    def recall(self) -> np.ndarray:
        """0 for a keyword that no image has."""
        return self.hits / np.maximum(self.true, 1)

    @property
    def f1(self) -> np.ndarray:
        """The harmonic mean of those two."""
        return 2 * self.hits / np.maximum(self.true + self.given, 1)

    @property
    def micro_f1(self) -> float:
        """The F1 of all the keywords' decisions together."""
        return float(Counts(*(own.sum() for own in self)).f1)


def average_precision(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """One keyword's, for each row of (..., images) `weights`. NaN where no image has it."""
    order = np.argsort(-scores, kind="stable")
    weights = np.ones(len(truth)) if weights is None else weights[..., order]
    hits = np.flatnonzero(truth[order])
    # Images with equal scores are taken together.
    last = np.searchsorted(-scores[order], -scores[order[hits]], "right") - 1
    own = weights[..., hits]
    found = own.cumsum(-1)[..., np.searchsorted(hits, last, "right") - 1]
    precisions = found / np.maximum(weights.cumsum(-1)[..., last], 1e-30)
    with np.errstate(invalid="ignore"):
        return (own * precisions).sum(-1) / own.sum(-1)


def average_precisions(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each keyword's, from (images, keywords) arrays."""
    return np.array(list(map(average_precision, truth.T, scores.T)))


def precision_at(recalls: np.ndarray, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """One keyword's precision at the highest threshold that reaches each of some recalls."""
    own, every = np.sort(scores[truth]), np.sort(scores)
    thresholds = own[-np.maximum(np.ceil(recalls * len(own) - 1e-9), 1).astype(int)]
    hits, given = (len(some) - np.searchsorted(some, thresholds) for some in (own, every))
    return hits / given


def chance_precision(having: np.ndarray, images: int) -> np.ndarray:
    """The expected average precision of a random order, a little above each keyword's share."""
    others = (having - 1) / max(images - 1, 1)
    return others + (1 - others) * np.mean(1 / np.arange(1, images + 1))
