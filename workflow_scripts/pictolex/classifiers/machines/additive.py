"""Additive kernels for histograms, and their explicit feature maps.

    intersection:  Σ min(x, y)            χ²:  Σ 2xy / (x + y)

Both have the form Σ √(xy) K(log(y / x)). Sampling the Fourier spectrum of K gives a few numbers for
each bin whose dot product approximates the kernel (Vedaldi and Zisserman 2012).
"""

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import check_array, jit, read_only
from pictolex.compute.products import WIDTH

f32 = np.float32
_HARMONICS = 2
# The spectrum, and the gap between its samples.
_SPECTRA = {
    "intersection": (lambda frequency: 2 / np.pi / (1 + 4 * frequency**2), 0.75),
    "chi2": (lambda frequency: 1 / np.cosh(np.pi * frequency), 0.5),
}


def additive_kernel(name: str, rows: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """The kernel between each row and each packed histogram."""
    check_array(rows, (None, panels.shape[1]), panels.dtype)
    return _additive(name == "chi2", read_only(rows), panels)


@jit
def _additive(chi2: bool, rows: np.ndarray, panels: np.ndarray) -> np.ndarray:
    count, depth = panels.shape[0], panels.shape[1]
    result = np.empty((len(rows), count * WIDTH), f32)
    bins = np.empty(depth, np.int64)
    for row in range(len(rows)):
        used = 0  # An empty bin adds nothing, and about half are empty.
        for at in range(depth):
            bins[used] = at
            used += rows[row, at] > 0
        for panel in range(count):
            sums = simd.splat(f32(0), WIDTH)
            for index in range(used):
                own = rows[row, bins[index]]
                others = simd.load(panels, (panel * depth + bins[index]) * WIDTH, WIDTH)
                sums += (2 * own) * others / (others + own) if chi2 else simd.minimum(others, own)
            simd.store(result, (row * count + panel) * WIDTH, sums)
    return result


def additive_terms(name: str, histogram: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(others, bins): the terms whose sums are the kernel between one histogram and others."""
    if name == "chi2":
        return 2 * histogram * others / np.maximum(histogram + others, f32(1e-12))
    return np.minimum(histogram, others)


def feature_map(name: str, histograms: np.ndarray) -> np.ndarray:
    """Five numbers for each bin, whose dot products approximate the kernel."""
    spectrum, gap = _SPECTRA[name]
    roots, logs = np.sqrt(histograms), np.log(np.maximum(histograms, f32(1e-12)))
    parts = [roots * f32(np.sqrt(gap * spectrum(0)))]
    for frequency in gap * np.arange(1, _HARMONICS + 1):
        amplitudes, phases = (
            roots * f32(np.sqrt(2 * gap * spectrum(frequency))),
            f32(frequency) * logs,
        )
        parts += [amplitudes * np.cos(phases), amplitudes * np.sin(phases)]
    return np.concatenate(parts, axis=1)
