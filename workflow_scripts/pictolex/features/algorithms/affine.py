"""Affine adaptation: the ellipse in which a point's gradients have no preferred direction.

Let A, of determinant 1, be the present shape, and M the second-moment matrix of the gradients in
the patch seen through A, scaled to determinant 1. The next shape is A L, where L L' is the inverse
of M (Lindeberg and Garding 1997; Baumberg 2000). Any such L gives the same ellipse. The
lower-triangular one keeps vertical lines vertical, so the shape is always upright (Perdoch, Chum
and Matas 2009).

A symmetric matrix with eigenvalues r and 1 / r has trace r + 1 / r, so no eigenvalue is ever
computed.
"""

import math

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import inlined, jit
from pictolex.features.algorithms.patches import Canvas, new_canvas, sample, window

_SIDE = 16
_STEP = 0.75  # In sigmas, as is the window's width.
_WINDOW = window(_SIDE, margin=1, sigma=1.875 / _STEP)
_ITERATIONS = 16
_CONVERGED = 1.05
_LONGEST_RATIO = 6


@inlined
def _second_moments(patch: np.ndarray) -> tuple[float, float, float]:
    xx = xy = yy = simd.splat(np.float32(0), _SIDE)
    for at in range(_SIDE, _SIDE * (_SIDE - 1), _SIDE):
        dx = simd.load(patch, at + 1, _SIDE) - simd.load(patch, at - 1, _SIDE)
        dy = simd.load(patch, at + _SIDE, _SIDE) - simd.load(patch, at - _SIDE, _SIDE)
        weights = simd.load(_WINDOW, at, _SIDE)
        xx += weights * dx * dx
        xy += weights * dx * dy
        yy += weights * dy * dy
    return simd.total(xx), simd.total(xy), simd.total(yy)


@inlined
def _adapt_shape(image: np.ndarray, frame: np.ndarray, canvas: Canvas) -> bool:
    """Adapt one frame in place. False if it grows too thin or does not converge."""
    for _ in range(_ITERATIONS):
        sample(image, frame, _SIDE, _STEP, canvas)
        xx, xy, yy = _second_moments(canvas.patch)
        size = math.sqrt(xx * yy - xy * xy)
        stretch = math.sqrt(yy / size)
        a = frame[2] * stretch
        c = frame[4] * stretch - frame[5] * xy / (size * stretch)
        d = frame[5] / stretch
        frame[2], frame[4], frame[5] = a, c, d
        # Negated, so that the NaN of a flat patch fails too.
        if not a * a + c * c + d * d < (_LONGEST_RATIO + 1 / _LONGEST_RATIO) * a * d:
            return False
        if xx + yy < (_CONVERGED + 1 / _CONVERGED) * size:
            return True
    return False


@jit
def _adapt_shapes(
    image: np.ndarray, frames: np.ndarray, canvas: Canvas, settled: np.ndarray
) -> None:
    for index in range(len(frames)):
        settled[index] = _adapt_shape(image, frames[index], canvas)


def adapt(image: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows that begin x, y, sigma: upright frames of area pi sigma^2, and which are valid."""
    frames = np.zeros((len(peaks), 6), np.float32)
    frames[:, :3], frames[:, 5] = peaks[:, :3], peaks[:, 2]
    settled = np.empty(len(peaks), np.bool_)
    _adapt_shapes(image, frames, new_canvas(_SIDE), settled)
    return frames, settled
