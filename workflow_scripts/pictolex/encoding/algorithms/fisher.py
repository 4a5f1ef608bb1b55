"""Fisher vectors (Perronnin et al. 2010) and VLAD (Jégou et al. 2010), from sums over regions.

For component k with weight w, mean m and deviation s, and posteriors p over the descriptors x:

    Fisher:  Σ p (x - m) / (s √w)   and   Σ p ((x - m)² / s² - 1) / √(2w)
    VLAD:    Σ (x - m) over the descriptors nearest to m

The usual division by the number of descriptors is left to the normalisation that follows.
"""

import numpy as np

from pictolex.compute.jit import check_array, check_indices, jit, read_only
from pictolex.vocabulary.algorithms.kmeans import sum_by_label
from pictolex.vocabulary.algorithms.mixture import Mixture
from pictolex.vocabulary.mirror import Mirror

f32 = np.float32


def fisher_sums(
    mixture: Mixture, points: np.ndarray, cells: np.ndarray, count: int, temperature: float = 1
) -> np.ndarray:
    """(cells, components, 2d): the derivatives by each component's mean, then by its deviation."""
    sums = mixture.sums(points, cells, count, temperature)
    return _derivatives(sums, mixture.weights, mixture.means, 1 / np.sqrt(mixture.variances))


def fisher_mirror(mirror: Mirror) -> Mirror:
    """What a flip does to one component's derivatives, given what it does to a descriptor."""
    order = np.concatenate([mirror.order, mirror.order + len(mirror.order)])
    return Mirror(order, np.concatenate([mirror.signs, np.ones_like(mirror.signs)]))


@jit
def _derivatives(
    sums: np.ndarray, weights: np.ndarray, means: np.ndarray, inverse_deviations: np.ndarray
) -> np.ndarray:
    components, size = means.shape
    result = np.empty((len(sums), components, 2 * size), f32)
    for cell in range(len(sums)):
        for k in range(components):
            first, second, mass = sums[cell, k], sums[cell, k, size:], sums[cell, k, 2 * size]
            by_mean, by_spread = result[cell, k], result[cell, k, size:]
            mean, inverse, rarity = means[k], inverse_deviations[k], f32(1) / np.sqrt(weights[k])
            for at in range(size):
                by_mean[at] = (first[at] - mass * mean[at]) * inverse[at] * rarity
            for at in range(size):
                scatter = second[at] - mean[at] * (f32(2) * first[at] - mass * mean[at])
                by_spread[at] = (
                    (scatter * inverse[at] * inverse[at] - mass) * rarity * f32(0.5**0.5)
                )
    return result


def vlad_sums(
    centres: np.ndarray, points: np.ndarray, words: np.ndarray, cells: np.ndarray, count: int
) -> np.ndarray:
    """(cells, words, d) sums of the descriptors' offsets from their words' centres."""
    check_array(points, (len(words), centres.shape[1]))
    check_indices(words, len(centres))
    slots = cells * np.int32(len(centres)) + words
    sums = sum_by_label(
        read_only(points), slots, np.zeros((count * len(centres), centres.shape[1]), f32)
    )
    members = np.bincount(slots, minlength=len(sums)).astype(f32).reshape(count, -1, 1)
    return sums.reshape(count, *centres.shape) - members * centres
