"""Class probabilities from scores, by temperature scaling (Guo et al. 2017) with two additions.

Let d be a class's lead over the image's mean score, in standard deviations, and z the standardised
log size of the winning class. The probabilities are the softmax of

    (a + b z) k asinh(d / k)

The knee k bends long leads down, which a least-squares classifier gives too readily. With b, a rare
class wins less surely than a common one, as its false alarms weigh more. Neither reorders classes,
so the likeliest class is the predicted one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pictolex.tasks.balancing import is_uneven, standard_log_sizes
from pictolex.tasks.logit import conditional_logit

_KNEES = (64, 4, 2, 1)
# If no held-out image is wrong, only the prior keeps the probabilities from being 0 and 1.
_PRIOR, _PRECISION = np.array([1.0, 0]), np.array([0.25, 0.5])
_FLATTEST = 0.01


def fit_temperature(scores: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> dict[str, Any]:
    """From some images' held-out (images, classes) scores, and each class's training images."""
    leads = scores - scores.mean(1, keepdims=True)
    spread = float(np.sqrt(np.square(leads).sum() / max(leads.size, 1))) or 1.0
    size = standard_log_sizes(sizes) * is_uneven(sizes)
    # The held-out images may be a balanced sample, but probabilities are of the whole set.
    weights = sizes[labels] / np.bincount(labels)[labels]
    weights *= len(labels) / max(weights.sum(), 1)

    def fit(knee: float) -> tuple[float, dict[str, Any]]:
        bent = _bent(leads / spread, knee)
        terms = np.array([bent, bent * size[scores.argmax(1), None]], np.float32)
        (a, b), loss = conditional_logit(terms, labels, weights, _PRIOR, _PRECISION)
        slopes = np.maximum(a + b * size, _FLATTEST).tolist()
        return loss, {"spread": spread, "knee": knee, "slope_by_winner": slopes}

    return min(map(fit, _KNEES), key=lambda pair: pair[0])[1]


def softmax_with_temperature(scores: np.ndarray, fitted: Mapping[str, Any]) -> np.ndarray:
    """(images, classes) probabilities."""
    scores = scores.astype(np.float64)
    leads = (scores - scores.mean(1, keepdims=True)) / fitted["spread"]
    logits = (
        _bent(leads, fitted["knee"]) * np.take(fitted["slope_by_winner"], scores.argmax(1))[:, None]
    )
    shares = np.exp(logits - logits.max(1, keepdims=True))
    return shares / shares.sum(1, keepdims=True)


def _bent(leads: np.ndarray, knee: float) -> np.ndarray:
    return knee * np.arcsinh(leads / knee)
