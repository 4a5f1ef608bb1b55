"""A Gaussian scale space, and the peaks of the Hessian's determinant in it.

Level i of an octave is the image blurred to sigma = 1.6 * 2^(i / 3) of that octave's pixels. The
next octave keeps every second pixel of level 3, so its pixel (x, y) is this one's (2x, 2y).

The response of a level L is sigma^4 * (Lxx * Lyy - Lxy^2), positive on blobs and negative on
saddles. A Gaussian blob of width s and height h peaks at sigma = s, with a response of h^2 / 16. A
peak is further from zero than its 26 neighbours in position and scale, and a parabola through them
places it.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import inlined, jit

STEPS = 3
_STEP = 2 ** (1 / STEPS)
SIGMAS = tuple(1.6 * _STEP**level for level in range(STEPS + 2))
CAMERA_SIGMA = 0.5
_BORDER = 5
_EDGE_RATIO = 10
_LONGEST_SHIFT = 1.5
_LANES = 16
f32 = np.float32


class Octave(NamedTuple):
    """The (5, height, width) float32 levels whose pixels lie `spacing` image pixels apart."""

    levels: np.ndarray
    spacing: int


def build_octaves(image: np.ndarray) -> list[Octave]:
    """Every octave of a float32 image that has room for a peak, finest first."""
    octaves: list[Octave] = []
    while min(image.shape) > 2 * _BORDER + 2:
        levels = np.empty((len(SIGMAS), *image.shape), f32)
        if octaves:
            levels[0] = image
        else:
            _blur(image, CAMERA_SIGMA, SIGMAS[0], levels[0])
        for level in range(1, len(SIGMAS)):
            _blur(levels[level - 1], SIGMAS[level - 1], SIGMAS[level], levels[level])
        octaves.append(Octave(levels, 2 ** len(octaves)))
        image = levels[STEPS, ::2, ::2]
    return octaves


def _blur(image: np.ndarray, present: float, wanted: float, out: np.ndarray) -> None:
    sigma = math.sqrt(wanted**2 - present**2)
    taps = 2 * round(3 * sigma) + 1
    cv2.GaussianBlur(image, (taps, taps), sigma, dst=out, borderType=cv2.BORDER_REPLICATE)


@inlined
def _determinant(levels: np.ndarray, at: int, lanes: int) -> simd.Vector:
    """Lxx * Lyy - Lxy^2 at `lanes` pixels from the flat offset `at` on."""
    up, down = at - levels.shape[2], at + levels.shape[2]
    twice = simd.load(levels, at, lanes) * 2
    xx = simd.load(levels, at - 1, lanes) + simd.load(levels, at + 1, lanes) - twice
    yy = simd.load(levels, up, lanes) + simd.load(levels, down, lanes) - twice
    above = simd.load(levels, up + 1, lanes) - simd.load(levels, up - 1, lanes)
    below = simd.load(levels, down + 1, lanes) - simd.load(levels, down - 1, lanes)
    xy = (below - above) * 0.25
    return xx * yy - xy * xy


@inlined
def _shortfall(rows: np.ndarray, y: int, x: int, floor: float) -> simd.Vector:
    """Zero at the pixels from x on that reach `floor` and top their 3 x 3 square; else positive."""
    value = high = low = simd.load(rows, y % 3 * rows.shape[1] + x, _LANES)
    for row in range(3):
        for column in range(x - 1, x + 2):
            neighbour = simd.load(rows, row * rows.shape[1] + column, _LANES)
            high, low = simd.maximum(high, neighbour), simd.minimum(low, neighbour)
    bar = simd.maximum(simd.where_less(value, 0, 0 - low, high), floor)
    return bar - simd.absolute(value)


@inlined
def _fill_cube(levels: np.ndarray, level: int, y: int, x: int, cube: np.ndarray) -> bool:
    """Put the 27 responses round a point in `cube`, and say whether the middle one is a peak."""
    _, height, width = levels.shape
    # A row of the cube has a spare fourth place, to be one vector.
    for layer in range(3):
        scale = SIGMAS[level + layer - 1] ** 4
        for row in range(3):
            at = ((level + layer - 1) * height + y + row - 1) * width + x - 1
            simd.store(cube, (3 * layer + row) * 4, _determinant(levels, at, 4) * scale)
    sign, strength = math.copysign(f32(1), cube[1, 1, 1]), abs(cube[1, 1, 1])
    for index in range(27):
        rival = sign * cube[index // 9, index // 3 % 3, index % 3]
        if rival > strength or (rival == strength and index < 13):  # Of equals, the first wins.
            return False
    return True


@inlined
def _refine_peak(cube: np.ndarray) -> tuple[float, float, float, float]:
    """The shift in x, y and level to the top of the cube's parabola, and the response there.

    The response is 0 on a ridge, along which position is ill defined, and if the top is far off.
    """
    middle = cube[1, 1, 1]
    dx = (cube[1, 1, 2] - cube[1, 1, 0]) / 2
    dy = (cube[1, 2, 1] - cube[1, 0, 1]) / 2
    ds = (cube[2, 1, 1] - cube[0, 1, 1]) / 2
    xx = cube[1, 1, 2] + cube[1, 1, 0] - 2 * middle
    yy = cube[1, 2, 1] + cube[1, 0, 1] - 2 * middle
    ss = cube[2, 1, 1] + cube[0, 1, 1] - 2 * middle
    xy = (cube[1, 2, 2] - cube[1, 2, 0] - cube[1, 0, 2] + cube[1, 0, 0]) / 4
    xs = (cube[2, 1, 2] - cube[2, 1, 0] - cube[0, 1, 2] + cube[0, 1, 0]) / 4
    ys = (cube[2, 2, 1] - cube[2, 0, 1] - cube[0, 2, 1] + cube[0, 0, 1]) / 4

    # Solve for the level first, by eliminating x and y.
    spatial = xx * yy - xy * xy
    x_drift, y_drift = (xy * ys - yy * xs) / spatial, (xy * xs - xx * ys) / spatial
    s = -(ds + dx * x_drift + dy * y_drift) / (ss + xs * x_drift + ys * y_drift)
    x = (xy * dy - yy * dx) / spatial + s * x_drift
    y = (xy * dx - xx * dy) / spatial + s * y_drift

    is_round = (xx + yy) ** 2 * _EDGE_RATIO < (_EDGE_RATIO + 1) ** 2 * spatial
    is_near = abs(x) < _LONGEST_SHIFT and abs(y) < _LONGEST_SHIFT and abs(s) < _LONGEST_SHIFT
    response = middle + (dx * x + dy * y + ds * s) / 2
    return x, y, s, abs(response) if is_round and is_near else 0.0


@jit
def _scan(
    levels: np.ndarray,
    level: int,
    threshold: float,
    rows: np.ndarray,
    cube: np.ndarray,
    shortfalls: np.ndarray,
    peaks: np.ndarray,
) -> int:
    """Fill and count `peaks`. A vectorised test within the level rejects most pixels first."""
    _, height, width = levels.shape
    # The parabola's top is a little higher than its samples.
    floor = 0.8 * threshold / SIGMAS[level] ** 4
    count = 0
    for y in range(_BORDER - 2, height - _BORDER):
        # Only three rows of responses exist at a time. The last vector runs on into the next row.
        for x in range(0, width, _LANES):
            responses = _determinant(levels, (level * height + y + 1) * width + x, _LANES)
            simd.store(rows, (y + 1) % 3 * rows.shape[1] + x, responses)
        if y < _BORDER:
            continue
        for start in range(_BORDER, width - _BORDER, _LANES):
            shortfall = _shortfall(rows, y, start, floor)
            if simd.least(shortfall) > 0:
                continue
            simd.store(shortfalls, 0, shortfall)
            for x in range(start, min(start + _LANES, width - _BORDER)):
                if shortfalls[x - start] > 0 or not _fill_cube(levels, level, y, x, cube):
                    continue
                right, down, coarser, response = _refine_peak(cube)
                if response > threshold:
                    peaks[count, 0], peaks[count, 1] = x + right, y + down
                    peaks[count, 2], peaks[count, 3] = SIGMAS[level] * _STEP**coarser, response
                    count += 1
    return count


def find_peaks(levels: np.ndarray, level: int, threshold: float) -> np.ndarray:
    """The peaks of level 1, 2 or 3: rows of x, y, sigma (in its pixels) and absolute response."""
    _, height, width = levels.shape
    rows = np.zeros((3, width + 2 * _LANES), f32)
    cube, shortfalls = np.empty((3, 3, 4), f32), np.empty(_LANES, f32)
    # A square of 2 x 2 pixels holds at most one blob and one saddle.
    peaks = np.empty((height * width // 2, 4), f32)
    return peaks[: _scan(levels, level, threshold, rows, cube, shortfalls, peaks)].copy()
