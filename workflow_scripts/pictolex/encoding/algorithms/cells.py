"""Soft words, and grids of overlapping cells.

A descriptor at squared distance d from a word's centre gives it a share in proportion to
exp(-d / t) (van Gemert et al. 2008). Cells overlap with triangular weights. So a part that moves or
changes a little also changes the cells only a little.
"""

from functools import lru_cache

import numpy as np


class SoftWords:
    """Shares descriptors out among words. t is the squared gap between neighbouring words."""

    def __init__(self, centres: np.ndarray) -> None:
        self._centres, self._squares = centres, np.square(centres).sum(1)
        gaps = self._squares[:, None] + self._squares - 2 * centres @ centres.T
        nearest = np.sort(gaps, axis=1)[:, min(1, len(centres) - 1)]
        self._temperature = np.float32(max(np.median(nearest), 1e-12))

    def __call__(self, descriptors: np.ndarray) -> np.ndarray:
        """(..., words) shares that sum to 1."""
        flat = descriptors.reshape(-1, descriptors.shape[-1])
        costs = self._squares - 2 * flat @ self._centres.T
        excess = (costs - costs.min(1, keepdims=True)) / self._temperature
        shares = np.exp(-np.minimum(excess, 30))  # Smaller shares would become slow denormals.
        return (shares / shares.sum(1, keepdims=True)).reshape(*descriptors.shape[:-1], -1)


def resample(grid: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A (rows, columns, ...) grid with another number of rows and columns, over the same area."""
    if grid.shape[:2] == tuple(shape):
        return grid
    down, across = map(_triangles, grid.shape[:2], shape)
    by_row = (down @ grid.reshape(len(grid), -1)).reshape(len(down), grid.shape[1], -1)
    return (across @ by_row).reshape(*shape, *grid.shape[2:])


@lru_cache(maxsize=256)
def _triangles(old: int, new: int) -> np.ndarray:
    """(new, old) weights that average when shrinking, and interpolate when enlarging."""
    apart = np.subtract.outer((np.arange(new) + 0.5) / new, (np.arange(old) + 0.5) / old)
    weights = np.maximum(1 - np.abs(apart) * min(old, new), 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
