"""Whether two thumbnails show one picture, up to trimming and exposure.

With x and y running from -1 to 1 across the frame, a copy is modelled as

    target(x, y) = tone(source(x + a + b x, y + c + d y)),

where (a, b, c, d) is the trim and `tone` is a cubic. Gauss-Newton steps fit all eight numbers
(Lucas and Kanade, 1981), first on small thumbnails, where most pairs are already refused.

The outline of an object proves little, as like objects share it. So the fit is judged on detail,
block by block: a block's mismatch is the gradient energy of the residual as a share of the
target's. A pair's mismatch combines the mean over blocks, in which a faint background weighs as
much as a bold outline, with the worst block, which shows a part that only one image has.
"""

import numpy as np

from pictolex.compute.jit import inlined, jit

_UNKNOWNS = 8
_COARSE_STEPS = 4
_FINE_STEPS = 3
# The most of the target's variance that a copy leaves unexplained, at each coarse step.
_UNEXPLAINED = (0.5, 0.25, 0.2, 0.2)
_EXACT = 1e-3
_MOST_TRIM = 0.24  # 12% of the frame, on any one side.
_WHITE = 127 / 128  # Grey levels are scaled to run from -1.
_BURNT = 250
_BURNT_WEIGHT = 0.2
_BLOCKS = 6  # Along each side.
_NOISE = 2.0 / 128  # Gradients this small come from rounding and compression.
_BOLD = 5  # A single block counts against a pair only if it differs by this many times _NOISE.
_MEAN_LIMIT = 0.14
_WORST_LIMIT = 0.28
_CLOSE_FIT = 0.004  # Of the target's variance.


@jit
def align(pairs: np.ndarray, trims: np.ndarray, is_fine: bool) -> np.ndarray:
    """Improve each pair's (n, 4) trim in place, and give its mismatch.

    `pairs` is (n, 2, side, side) uint8: a source and a target. A mismatch is infinite if they do
    not align. Otherwise it is up to about 1 for copies, or just 0 unless `is_fine`.
    """
    result = np.full(len(pairs), np.inf, np.float32)
    terms = np.empty((_UNKNOWNS + 1, pairs.shape[2] ** 2), np.float32)
    system = np.empty((_UNKNOWNS + 1, _UNKNOWNS + 1), np.float32)
    line = np.empty(pairs.shape[2], np.float32)
    for pair in range(len(pairs)):
        trim = trims[pair]
        for step in range(_FINE_STEPS if is_fine else _COARSE_STEPS):
            rows, columns = _linearise(pairs[pair, 0], pairs[pair, 1], trim, terms, line)
            unexplained = _solve(terms, rows * columns, system)
            # Steps overshoot on the finest patterns, so a fit that is already exact stays put.
            if unexplained > _EXACT:
                for k in range(4):
                    trim[k] += system[_UNKNOWNS - 4 + k, _UNKNOWNS]
            limit = _UNEXPLAINED[_COARSE_STEPS - 1 if is_fine else step]
            if not (unexplained < limit and _is_slight(trim)):
                break
        else:
            result[pair] = (
                _detail_mismatch(terms, rows, columns, system, unexplained) if is_fine else 0
            )
    return result


@inlined
def _is_slight(trim: np.ndarray) -> bool:
    return abs(trim[0]) + abs(trim[1]) < _MOST_TRIM and abs(trim[2]) + abs(trim[3]) < _MOST_TRIM


@inlined
def _overlap(side: int, shift: float, zoom: float) -> tuple[int, int, float, float]:
    """The target's inner pixels that lie in the source too, and the map `origin + step * pixel`."""
    origin, step = (side - 1) / 2 * (shift - zoom), 1.0 + zoom
    first = max(1, int((1 - origin) / step) + 1)
    stop = min(side - 1, int((side - 2.001 - origin) / step) + 1)
    return first, stop, origin, step


@inlined
def _linearise(
    source: np.ndarray, target: np.ndarray, trim: np.ndarray, terms: np.ndarray, line: np.ndarray
) -> tuple[int, int]:
    """Fill `terms` over the overlap: four for the tone, four for the trim, and then the target."""
    side = len(target)
    centre = (side - 1) / 2
    left, right, x_origin, x_step = _overlap(side, trim[0], trim[1])
    top, bottom, y_origin, y_step = _overlap(side, trim[2], trim[3])
    at = 0
    for y in range(top, bottom):
        for x in range(side):
            line[x] = _interpolate(source[:, x], y_origin + y_step * y) / 128 - 1
        for x in range(left, right):
            value = _interpolate(line, x_origin + x_step * x)
            # A burnt-out pixel says only that the tone is at least white.
            weight = _BURNT_WEIGHT if target[y, x] >= _BURNT else 1.0
            # Once the two nearly agree, the target's slope stands in for the toned source's.
            scale = weight * centre / 256
            x_slope = (np.float32(target[y, x + 1]) - target[y, x - 1]) * scale
            y_slope = (np.float32(target[y + 1, x]) - target[y - 1, x]) * scale
            terms[0, at], terms[1, at] = weight, weight * value
            terms[2, at], terms[3, at] = weight * value**2, weight * value**3
            terms[4, at], terms[5, at] = x_slope, x_slope * (x / centre - 1)
            terms[6, at], terms[7, at] = y_slope, y_slope * (y / centre - 1)
            terms[8, at] = weight * (target[y, x] / 128 - 1)
            at += 1
    return bottom - top, right - left


@inlined
def _interpolate(values: np.ndarray, position: float) -> float:
    """Catmull-Rom. Linear interpolation would blur, and the blur would count as mismatch."""
    at = int(position)
    t = position - at
    u = 1 - t
    inner = values[at] * u * (1 + t - 1.5 * t * t) + values[at + 1] * t * (1 + u - 1.5 * u * u)
    return inner - 0.5 * t * u * (values[at - 1] * u + values[at + 2] * t)


@inlined
def _solve(terms: np.ndarray, count: int, system: np.ndarray) -> float:
    """Least squares by Gauss-Jordan. The last column of `system` receives the coefficients.

    Returns the share of the target's variance that is left unexplained.
    """
    last = _UNKNOWNS
    for i in range(last + 1):
        for j in range(i + 1):
            total = np.float32(0)
            for at in range(count):
                total += terms[i, at] * terms[j, at]
            system[i, j] = system[j, i] = total
    variance = system[last, last] - system[0, last] ** 2 / system[0, 0]
    for i in range(last):
        # The ridge keeps plain images solvable.
        pivot = system[i, i] + np.float32(1e-5 * count)
        for j in range(i + 1, last + 1):
            system[i, j] /= pivot
            for row in range(last + 1):
                if row != i:
                    system[row, j] -= system[row, i] * system[i, j]
    return system[last, last] / (variance + count * _NOISE**2)


@inlined
def _unweighted_residual(terms: np.ndarray, count: int, system: np.ndarray) -> tuple:
    """What the fit leaves over, and the target. Both overwrite `terms`."""
    residual, target = terms[0], terms[_UNKNOWNS]
    for at in range(count):
        fitted = 0.0
        for k in range(_UNKNOWNS):
            fitted += system[k, _UNKNOWNS] * terms[k, at]
        weight = terms[0, at]
        target[at] /= weight
        residual[at] = target[at] - min(fitted / weight, _WHITE)
    return residual, target


@inlined
def _detail_mismatch(
    terms: np.ndarray, rows: int, columns: int, system: np.ndarray, unexplained: float
) -> float:
    residual, target = _unweighted_residual(terms, rows * columns, system)
    total = worst = weights = 0.0
    for block in range(_BLOCKS**2):
        down, across = divmod(block, _BLOCKS)
        error = detail = floor = 0.0
        for y in range(_block_start(down, rows), _block_start(down + 1, rows)):
            for x in range(_block_start(across, columns), _block_start(across + 1, columns)):
                at = y * columns + x
                error += _gradient_energy(residual, at, columns)
                detail += _gradient_energy(target, at, columns)
                floor += _NOISE**2
        total += error / (detail + floor)
        weights += detail / (detail + floor)
        worst = max(worst, error / (detail + _BOLD**2 * floor))
    # Noise on a blank background raises the mean, however well the subject fits.
    overall = min(total / weights / _MEAN_LIMIT, unexplained / _CLOSE_FIT)
    return max(overall, worst / _WORST_LIMIT)


@inlined
def _block_start(block: int, length: int) -> int:
    return 1 + block * (length - 2) // _BLOCKS


@inlined
def _gradient_energy(image: np.ndarray, at: int, columns: int) -> float:
    """Central differences, which ignore the finest ripple: resampling does not preserve it."""
    return (image[at + 1] - image[at - 1]) ** 2 + (image[at + columns] - image[at - columns]) ** 2
