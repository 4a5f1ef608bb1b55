"""Correcting class scores for unequal numbers of training images.

Equal total costs do not protect a rare class: once the training images are separated, costs no
longer matter, and new images of a rare class score far below its training images. A language model
of few images is likewise poor at everything. The scores still rank well, so only their scale and
offset need mending (logit adjustment: Menon et al. 2021).

Let u be an image's mean score, d a class's lead over u, m the mean of d over a class-balanced set,
and z the class's standardised log size. The corrected lead is

    (1 + a z) (d - m) + b z + c m + e z u

The last term is for language models: a large class gains most on images that are easy to predict.
The four numbers minimise the class-balanced cross-entropy of held-out scores.
"""

import numpy as np

from pictolex.tasks.logit import conditional_logit

_EVEN = 1.2  # Classes whose sizes differ by less than this factor need no correction.
_ASSUMED_SEPARATION = 2.0  # In standard deviations.
_PRIOR, _PRECISION = np.array([1.0, 0, 0, 0, 0]), np.array([0.25, 0.5, 0.05, 0.05, 0.5])


def is_uneven(sizes: np.ndarray) -> bool:
    """Whether classes with these numbers of images need a correction."""
    return bool(sizes.max() > _EVEN * sizes.min())


def standard_log_sizes(sizes: np.ndarray) -> np.ndarray:
    """The logarithms of the classes' sizes, centred and scaled to lie between -1 and 1."""
    logs = np.log(np.maximum(sizes, 1))
    return (logs - logs.mean()) / (np.abs(logs - logs.mean()).max() or 1)


def fit_correction(
    scores: np.ndarray, labels: np.ndarray, sizes: np.ndarray
) -> dict[str, list[float]]:
    """From some images' held-out (images, classes) scores, and each class's training images."""
    if not is_uneven(sizes) or len(labels) < 2:
        return {}
    scores, labels = _with_every_class(scores, labels)
    counts = np.bincount(labels)
    weights = 1 / (len(counts) * counts[labels])
    levels = scores.mean(1, keepdims=True)
    mean_lead, mean_level = weights @ (scores - levels), weights @ levels
    leads = scores - levels - mean_lead
    spread = np.sqrt(weights @ np.square(leads).mean(1)) + 1e-30
    size = standard_log_sizes(sizes)
    terms = leads, size * leads, size * spread, mean_lead, size * (levels - mean_level)
    stacked = np.array(np.broadcast_arrays(*terms), np.float32) / np.float32(spread)
    # The rarest classes bound how much the held-out scores can tell.
    effective_images = len(counts) / np.mean(1 / counts)
    weights *= effective_images
    (temperature, *rest), _ = conditional_logit(stacked, labels, weights, _PRIOR, _PRECISION)
    a, b, c, e = np.array(rest) / max(temperature, 0.5)
    scale, slope = np.maximum(1 + a * size, 0.1), 1 + e * size
    offset = (c - scale) * mean_lead + (b * spread - e * mean_level) * size
    return {"scale": scale.tolist(), "slope": slope.tolist(), "offset": offset.tolist()}


def _with_every_class(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add a typical image for each class that has too few to hold one out."""
    classes = scores.shape[1]
    missing = np.setdiff1d(np.arange(classes), labels)
    gains = _ASSUMED_SEPARATION * (scores - scores.mean(1, keepdims=True)).std(0)[missing, None]
    typical = scores.mean(0) + np.where(
        missing[:, None] == np.arange(classes), gains, gains / (1 - classes)
    )
    return np.vstack([scores, typical]), np.append(labels, missing)
