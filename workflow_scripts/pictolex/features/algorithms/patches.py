"""Affine-normalised patches: sampling them, their dominant orientations and their SIFT descriptors.

A frame is a row (x, y, a, b, c, d). It takes the point (u, v) of the unit disc to the pixel
(x + a u + b v, y + c u + d v). A patch is the image seen through a frame on a square grid, stored
flat, so that a sample's neighbours lie 1 and `side` places away.

SIFT's 4 x 4 cells are 0.4 radii wide. A gradient is shared linearly between the nearest two cell
rows, cell columns and orientations, under a Gaussian window that is cut off at the unit circle.
"""

from typing import NamedTuple

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import inlined, jit
from pictolex.features.algorithms import sift
from pictolex.features.algorithms.sift import CELLS, ORIENTATIONS, octant, write_descriptor

RADIUS = 14.5
"""Samples from a described patch's centre to its unit circle."""
_SIDE = 32
_AREA = _SIDE * _SIDE
_MARGIN = 2  # Smoothing and differencing each spoil one sample at the edge.
_ANGLES = 36
_RIVAL_PEAK = 0.8
_NOISE = 1e-3
_LANES = 16
f32 = np.float32


def window(side: int, margin: int, sigma: float, radius: float = np.inf) -> np.ndarray:
    """Flat Gaussian weights for a patch: zero in its margin, and beyond `radius` samples."""
    steps = np.arange(margin, side - margin) - (side - 1) / 2
    distances = np.hypot(steps, steps[:, None])
    weights = np.exp(-0.5 * (distances / sigma) ** 2) * (distances < radius)
    return np.pad(weights, margin).astype(f32).ravel()


_COLUMNS = np.arange(_SIDE, dtype=f32)
_SIFT_WINDOW = window(_SIDE, _MARGIN, 0.67 * RADIUS, RADIUS)
_ANGLE_WINDOW = window(_SIDE, _MARGIN, 0.28 * RADIUS, RADIUS)
_IN_CELLS = (_COLUMNS - (_SIDE - 1) / 2) / (0.4 * RADIUS) + (CELLS - 1) / 2
_CELL_SHARES = np.maximum(1 - abs(_IN_CELLS - np.arange(CELLS)[:, None]), 0).astype(f32)
_CELL_SPANS = np.array([np.flatnonzero(shares)[[0, -1]] for shares in _CELL_SHARES])


class Canvas(NamedTuple):
    """A patch, and the working memory for sampling it. Threads must not share one."""

    patch: np.ndarray
    corners: np.ndarray
    across: np.ndarray
    down: np.ndarray
    upper: np.ndarray
    lower: np.ndarray


def new_canvas(side: int) -> Canvas:
    """A canvas for patches of `side` x `side` samples, 16 or 32."""
    area = side * side
    patch, across, down = np.empty((3, area), f32)
    upper, lower = np.empty((2, 2 * area), f32)
    return Canvas(patch, np.empty(area, np.int32), across, down, upper, lower)


@inlined
def sample(image: np.ndarray, frame: np.ndarray, side: int, step: float, canvas: Canvas) -> None:
    """Fill `canvas.patch` bilinearly, `step` radii a sample. Edge pixels repeat outward.

    There are three passes so that the scattered reads, which do not vectorise, do nothing else.
    """
    patch, corners, across, down, upper, lower = canvas
    height, width = image.shape
    middle = (side - 1) / 2
    for column in range(0, side, _LANES):
        u = (simd.load(_COLUMNS, column, _LANES) - middle) * step
        top_x, top_y = u * frame[2] + frame[0], u * frame[4] + frame[1]
        for row in range(side):
            at, v = row * side + column, f32((row - middle) * step)
            left = _split(top_x + frame[3] * v, width, corners, across, at)
            top = _split(top_y + frame[5] * v, height, corners, down, at)
            simd.store(corners, at, top * width + left)
    for at in range(side * side):
        simd.store(upper, 2 * at, simd.load(image, corners[at], 2))
        simd.store(lower, 2 * at, simd.load(image, corners[at] + width, 2))
    for at in range(side * side):
        above = upper[2 * at] + across[at] * (upper[2 * at + 1] - upper[2 * at])
        below = lower[2 * at] + across[at] * (lower[2 * at + 1] - lower[2 * at])
        patch[at] = above + down[at] * (below - above)


@inlined
def _split(
    positions: simd.Vector, size: int, integers: np.ndarray, fractions: np.ndarray, at: int
) -> simd.Vector:
    """The pixel before each position, never the last one. What is left over goes to `fractions`."""
    inside = simd.minimum(simd.maximum(positions, 0), size - 1)
    whole = simd.minimum(simd.floor(inside), size - 2)
    simd.store(fractions, at, inside - whole)
    simd.store(integers, at, whole)  # Storing is what turns floats into integers.
    return simd.load(integers, at, _LANES)


@inlined
def _smooth(source: np.ndarray, stride: int, target: np.ndarray) -> None:
    for at in range(_SIDE, _AREA - _SIDE, _LANES):
        sides = simd.load(source, at - stride, _LANES) + simd.load(source, at + stride, _LANES)
        simd.store(target, at, sides * 0.25 + simd.load(source, at, _LANES) * 0.5)


@jit
def _gradients(
    image: np.ndarray, frame: np.ndarray, weights: np.ndarray, canvas: Canvas, polar: np.ndarray
) -> None:
    """Put the patch's weighted gradient lengths in `polar[0]`, and their octants in `polar[1]`."""
    sample(image, frame, _SIDE, 1 / RADIUS, canvas)
    # The pyramid's blur is round in the image. This one is round in the patch, as invariance needs.
    patch = canvas.across
    _smooth(canvas.patch, _SIDE, canvas.down)
    _smooth(canvas.down, 1, patch)
    for at in range(_MARGIN * _SIDE, _AREA - _MARGIN * _SIDE):
        dx, dy = patch[at + 1] - patch[at - 1], patch[at + _SIDE] - patch[at - _SIDE]
        polar[0, at] = weights[at] * np.sqrt(dx * dx + dy * dy)
        polar[1, at] = octant(dx, dy)


@inlined
def _pool(polar: np.ndarray, histogram: np.ndarray) -> None:
    """Sum gradients into cells a whole patch row at a time, so that no write is scattered."""
    for orientation in range(ORIENTATIONS):
        for cell_row in range(CELLS):
            sums = simd.splat(f32(0), _SIDE)
            for row in range(_CELL_SPANS[cell_row, 0], _CELL_SPANS[cell_row, 1] + 1):
                apart = simd.absolute(simd.load(polar, _AREA + row * _SIDE, _SIDE) - orientation)
                share = simd.maximum(1 - simd.minimum(apart, ORIENTATIONS - apart), 0)
                sums += share * simd.load(polar, row * _SIDE, _SIDE) * _CELL_SHARES[cell_row, row]
            for cell_column in range(CELLS):
                shares = simd.load(_CELL_SHARES, cell_column * _SIDE, _SIDE)
                cell = CELLS * cell_row + cell_column
                histogram[cell * ORIENTATIONS + orientation] = simd.total(sums * shares)


@jit
def _describe(
    image: np.ndarray,
    frames: np.ndarray,
    root: bool,
    weights: np.ndarray,
    canvas: Canvas,
    polar: np.ndarray,
    histogram: np.ndarray,
    descriptors: np.ndarray,
) -> None:
    for index in range(len(frames)):
        _gradients(image, frames[index], weights, canvas, polar)
        _pool(polar, histogram)
        write_descriptor(histogram, root, _NOISE, descriptors, index)


def describe(image: np.ndarray, frames: np.ndarray, root: bool) -> np.ndarray:
    """The (n, 128) uint8 descriptors of (n, 6) frames in a float32 image of at least 2 x 2."""
    descriptors = np.empty((len(frames), sift.SIZE), np.uint8)
    scratch = new_canvas(_SIDE), np.zeros((2, _AREA), f32), np.empty(sift.SIZE, f32)
    _describe(image, frames, root, _SIFT_WINDOW, *scratch, descriptors)
    return descriptors


@jit
def _vote(
    image: np.ndarray,
    frames: np.ndarray,
    weights: np.ndarray,
    canvas: Canvas,
    polar: np.ndarray,
    votes: np.ndarray,
) -> None:
    for index in range(len(frames)):
        _gradients(image, frames[index], weights, canvas, polar)
        for at in range(_MARGIN * _SIDE, _AREA - _MARGIN * _SIDE):
            position = polar[1, at] * f32(_ANGLES / ORIENTATIONS)
            before = np.uint32(position)
            onward = polar[0, at] * (position - f32(before))
            votes[index, before] += polar[0, at] - onward
            votes[index, before + np.uint32(1)] += onward


def angle_votes(image: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """For each frame, the gradient mass of its patch in 36 directions from +u toward +v."""
    # Two spare bins, folded back below, avoid a modulo for each vote.
    votes = np.zeros((len(frames), _ANGLES + 2), f32)
    _vote(image, frames, _ANGLE_WINDOW, new_canvas(_SIDE), np.zeros((2, _AREA), f32), votes)
    votes[:, :2] += votes[:, _ANGLES:]
    return votes[:, :_ANGLES]


def dominant_angles(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the angle in radians of every peak that has 80% of its row's highest (Lowe)."""
    for _ in range(3):
        votes = np.roll(votes, 1, axis=1) + 2 * votes + np.roll(votes, -1, axis=1)
    before, after = np.roll(votes, 1, axis=1), np.roll(votes, -1, axis=1)
    high = votes >= _RIVAL_PEAK * votes.max(axis=1, keepdims=True)
    rows, bins = peaks = np.nonzero(high & (votes > before) & (votes >= after))
    rise, fall = votes[peaks] - before[peaks], votes[peaks] - after[peaks]
    return rows, (bins + (rise - fall) / (rise + fall) / 2) * (2 * np.pi / _ANGLES)
