"""A probability and a threshold for each keyword, from held-out scores.

The probability is 1 / (1 + exp(-(slope score + offset))) (Platt 1999). A rare keyword has too few
images to fix two numbers, so one curve is first fitted to all the keywords, as each one's prior.

With calibrated probabilities, F1 is highest at a threshold of half that highest F1 (Lipton et al.
2014). It is estimated from the probabilities, which varies far less than counting mistakes does.
"""

from collections.abc import Mapping, Sequence

import numpy as np

# Without a floor, F1 would give every image a keyword about which the scores say nothing.
_LOWEST_THRESHOLD = 0.25
_SLOPE_SPREAD, _OFFSET_SPREAD, _SHARED_PRECISION = 0.3, 1.0, 0.1
_LEAST_SLOPE, _MOST_PAIRS, _NEWTON_STEPS = 0.01, 1_000_000, 50


def fit_thresholds(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> dict[str, list[float]]:
    """Each keyword's `slope`, `offset` and `threshold`, from weighted (images, keywords) arrays."""
    count = truth.shape[1]
    if not len(scores):
        return {"slope": [4.0] * count, "offset": [0.0] * count, "threshold": [0.5] * count}
    weights = weights / weights.mean()
    means = weights @ scores / len(scores)
    spread = float(np.sqrt(np.mean(np.square(scores - means)))) or 1.0
    centred = (scores - means) / spread
    priors = _logit((weights @ truth + 0.5) / (len(scores) + 1))
    slope, offsets = _shared_curve(centred, truth, weights, priors)
    precision = np.array([(_SLOPE_SPREAD * max(slope, 1)) ** -2, _OFFSET_SPREAD**-2])

    fitted = []
    for own, has, offset, prior in zip(centred.T, truth.T, offsets, priors, strict=True):
        # The two numbers are nearly independent if the offset is taken where the curve crosses 1/2.
        middle = np.clip(-offset / slope, own.min(), own.max())
        terms = np.column_stack([own - middle, np.ones(len(own))])
        a, b = _logistic(terms, has, weights, np.array([slope, offset + slope * middle]), precision)
        a, b = (a, b - a * middle) if a > _LEAST_SLOPE else (_LEAST_SLOPE, prior)
        fitted.append((a, b, _threshold(sigmoid(a * own + b), weights)))
    a, b, thresholds = np.transpose(fitted)
    columns = {"slope": a / spread, "offset": b - a * means / spread, "threshold": thresholds}
    return {name: own.tolist() for name, own in columns.items()}


def log_odds(scores: np.ndarray, calibration: Mapping[str, Sequence[float]]) -> np.ndarray:
    """Of each keyword, from (images, keywords) scores."""
    return scores * np.array(calibration["slope"]) + np.array(calibration["offset"])


def margins(scores: np.ndarray, calibration: Mapping[str, Sequence[float]]) -> np.ndarray:
    """How far the log-odds are above those of each keyword's threshold."""
    return log_odds(scores, calibration) - _logit(np.array(calibration["threshold"]))


def sigmoid(values: np.ndarray) -> np.ndarray:
    """Probabilities from log-odds."""
    return np.exp(-np.logaddexp(0, -values))


def _logit(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities / (1 - probabilities))


def _shared_curve(
    centred: np.ndarray, truth: np.ndarray, weights: np.ndarray, priors: np.ndarray
) -> tuple[float, np.ndarray]:
    """One slope, and each keyword's offset as a linear function of its prior log-odds."""
    some = slice(None, None, 1 + centred.size // _MOST_PAIRS)
    *terms, own_weights = np.broadcast_arrays(centred[some], priors, 1.0, weights[some, None])
    slope, factor, constant = _logistic(
        np.stack(terms, -1).reshape(-1, 3),
        truth[some].ravel(),
        own_weights.ravel(),
        np.array([1.0, 1.0, 0.0]),
        np.full(3, _SHARED_PRECISION),
    )
    return max(slope, _LEAST_SLOPE), factor * priors + constant


def _logistic(
    terms: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
) -> np.ndarray:
    """Logistic regression under a Gaussian prior, by Newton's method."""
    mix = mean.copy()
    for _ in range(_NEWTON_STEPS):
        predicted = sigmoid(terms @ mix)
        gradient = (weights * (predicted - truth)) @ terms + precision * (mix - mean)
        hessian = terms.T * (weights * predicted * (1 - predicted)) @ terms + np.diag(precision)
        step = np.linalg.solve(hessian, gradient)
        mix -= step / max(1, np.abs(step).max())  # A full step can overshoot far from the optimum.
        if np.abs(step).max() < 1e-3:
            break
    return mix


def _threshold(probabilities: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(-probabilities, kind="stable")
    hits = np.cumsum((weights * probabilities)[order])
    return max(_LOWEST_THRESHOLD, float(np.max(hits / (np.cumsum(weights[order]) + hits[-1]))))
