"""Upright SIFT on a regular grid.

Each pixel's gradient is shared between its two nearest orientations, and pooled into a cell with a
triangular window that reaches the neighbouring cells' centres. As in VLFeat's fast mode, the
patch's Gaussian window is one weight for each cell. So a cell's sums do not depend on the patch:
they are computed once, one direction at a time, and overlapping patches share them.
"""

from functools import lru_cache

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import inlined, jit, read_only
from pictolex.features.algorithms.grid import lay_out, patch_centres, patch_shapes
from pictolex.features.algorithms.regions import Regions, require_grey
from pictolex.features.algorithms.sift import CELLS, ORIENTATIONS, SIZE, octant, write_descriptor

f32 = np.float32
_FALL_OFF = np.exp(-0.5 * ((np.arange(CELLS) - 1.5) / 2) ** 2).astype(f32)
_LANES = 16


def dense_sift(
    grey: np.ndarray,
    patch: int = 16,
    stride: int = 8,
    *,
    root: bool = False,
    min_contrast: float = 0.0,
) -> Regions:
    """Describe every `patch` x `patch` square of a uint8 image, `stride` pixels apart.

    `root` gives RootSIFT. A patch whose contrast (the length of its raw histogram, in grey levels a
    pixel) is at most `min_contrast` gets zeros. An image smaller than one patch gives no regions.
    """
    grey = read_only(require_grey(grey))
    if patch < CELLS or stride < 1:
        raise ValueError(f"Need patch >= {CELLS} and stride >= 1, not {patch} and {stride}.")
    height, width = grey.shape
    rows, columns = lay_out(height, patch, stride), lay_out(width, patch, stride)
    xy = patch_centres(rows, columns)
    descriptors, contrasts = np.empty((len(xy), SIZE), np.uint8), np.empty(len(xy), f32)
    if len(xy):
        cells = _pool(grey, *_windows(height, patch, stride), *_windows(width, patch, stride))
        _describe(cells, rows.cells, columns.cells, root, f32(min_contrast), descriptors, contrasts)
    return Regions(xy, patch_shapes(len(xy), patch), descriptors, contrasts)


@lru_cache(maxsize=4096)
def _windows(length: int, patch: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell along an axis, the pixels under its window and their weights."""
    centres, reach = lay_out(length, patch, stride).cell_centres[:, None], patch / CELLS
    pixels = np.floor(centres - reach) + 1 + np.arange(np.ceil(2 * reach))
    weights = np.maximum(0, 1 - np.abs(pixels - centres) / reach) / reach
    used = weights.any(0)
    # Past the border, the last pixel counts again.
    pixels = np.clip(pixels[:, used], 0, length - 1)
    return np.ascontiguousarray(pixels, np.int64), np.ascontiguousarray(weights[:, used], f32)


@inlined
def _row_gradients(grey: np.ndarray, y: int, dx: np.ndarray, dy: np.ndarray) -> None:
    """Central differences, and one-sided ones at the border."""
    height, width = grey.shape
    above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
    step = f32(0.5) if 0 < y < height - 1 else f32(1)
    for x in range(width):
        dy[x] = step * (f32(below[x]) - f32(above[x]))
    for x in range(width - 2):
        dx[x + 1] = f32(0.5) * (f32(row[x + 2]) - f32(row[x]))
    dx[0] = f32(row[1]) - f32(row[0])
    dx[width - 1] = f32(row[width - 1]) - f32(row[width - 2])


@inlined
def _spread(dx: np.ndarray, dy: np.ndarray, lower: np.ndarray, bins: np.ndarray) -> None:
    """Write each pixel's eight orientation bins. Overwrites `dx` and `dy` with its two shares."""
    # Two loops, as the arithmetic vectorises and the scattered writes do not.
    for x in range(len(dx)):
        angle, magnitude = octant(dx[x], dy[x]), np.sqrt(dx[x] * dx[x] + dy[x] * dy[x])
        lower[x] = np.int32(angle)
        dy[x] = magnitude * (angle - f32(lower[x]))
        dx[x] = magnitude - dy[x]
    blank = simd.splat(f32(0), ORIENTATIONS)
    for x in range(len(dx)):
        simd.store(bins, x * ORIENTATIONS, blank)
        bins[np.uint64(x * ORIENTATIONS + (lower[x] & 7))] = dx[x]
        bins[np.uint64(x * ORIENTATIONS + ((lower[x] + 1) & 7))] = dy[x]


@jit
def _pool(
    grey: np.ndarray, ys: np.ndarray, y_weights: np.ndarray, xs: np.ndarray, x_weights: np.ndarray
) -> np.ndarray:
    """(cell rows, cell columns, 8) sums of gradient magnitude."""
    width, taps = grey.shape[1], ys.shape[1]
    line = (width + 1) // 2 * _LANES
    cells = np.empty((len(ys), len(xs), ORIENTATIONS), f32)
    dx, dy, lower = np.empty(width, f32), np.empty(width, f32), np.empty(width, np.int32)
    # Only the rows under the current window are kept, so that they stay in the processor's cache.
    recent, band, starts = (
        np.zeros((taps, line), f32),
        np.empty(line, f32),
        np.empty(taps, np.int64),
    )
    done = 0
    for row in range(len(ys)):
        for y in range(max(done, ys[row, 0]), ys[row, taps - 1] + 1):
            _row_gradients(grey, y, dx, dy)
            _spread(dx, dy, lower, recent[y % taps])
            done = y + 1
        for tap in range(taps):
            starts[tap] = ys[row, tap] % taps * line
        for at in range(0, line, _LANES):
            sums = simd.splat(f32(0), _LANES)
            for tap in range(taps):
                sums += y_weights[row, tap] * simd.load(recent, starts[tap] + at, _LANES)
            simd.store(band, at, sums)
        for column in range(len(xs)):
            cell = simd.splat(f32(0), ORIENTATIONS)
            for tap in range(xs.shape[1]):
                pixel = simd.load(band, xs[column, tap] * ORIENTATIONS, ORIENTATIONS)
                cell += x_weights[column, tap] * pixel
            simd.store(cells, (row * len(xs) + column) * ORIENTATIONS, cell)
    return cells


@jit
def _describe(
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    root: bool,
    floor: np.float32,
    descriptors: np.ndarray,
    contrasts: np.ndarray,
) -> None:
    # A whole row is gathered before it is read: a wide load of two fresh narrow stores stalls.
    histograms = np.empty((len(columns), SIZE), f32)
    for row in range(len(rows)):
        for column in range(len(columns)):
            for down in range(CELLS):
                for across in range(CELLS):
                    at = (rows[row, down] * cells.shape[1] + columns[column, across]) * ORIENTATIONS
                    cell = simd.load(cells, at, ORIENTATIONS) * (
                        _FALL_OFF[down] * _FALL_OFF[across]
                    )
                    to = column * SIZE + (down * CELLS + across) * ORIENTATIONS
                    simd.store(histograms, to, cell)
        for column in range(len(columns)):
            at = row * len(columns) + column
            contrasts[at] = write_descriptor(histograms[column], root, floor, descriptors, at)
