"""Matrix products of floats or of bytes, in which no row's result depends on the other rows.

BLAS rounds differently with the shape of a batch and has no product of bytes. Here the right-hand
matrix is packed into *panels* of `WIDTH` of its rows, and four rows on the left are multiplied with
one panel at a time, with all their sums in registers. Bytes are unsigned on the left and signed
on the right, and their products are exact. They travel four to an int32, or two on a processor
that can only multiply int16: widening them beforehand keeps that out of the inner loop.
"""

from typing import Any

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import check_array, check_indices, inlined, jit, read_only

WIDTH = 2 * simd.REGISTER_LANES
_FAR = np.iinfo(np.int32).max


def pack_int32(rows: np.ndarray) -> np.ndarray:
    """Rows as the kernels take them: floats as they are, and several bytes to an int32."""
    if rows.itemsize == 1:
        if short := -rows.shape[1] % 4:
            rows = np.pad(rows, ((0, 0), (0, short)))
        kind = rows.dtype if simd.HAS_BYTE_PRODUCTS else np.int16
        rows = np.ascontiguousarray(rows, kind).view(np.int32)
    return read_only(rows)


def pack(rows: np.ndarray) -> np.ndarray:
    """Float32 or int8 rows as (panel, depth, WIDTH), filled up with rows of zeros."""
    words = pack_int32(rows)
    count, depth = words.shape
    whole, rest = divmod(count, WIDTH)
    panels = aligned_zeros((whole + bool(rest), depth, WIDTH), words.dtype)
    panels[:whole] = words[: whole * WIDTH].reshape(whole, WIDTH, depth).transpose(0, 2, 1)
    panels[whole:, :, :rest] = words[whole * WIDTH :].T
    return panels


def aligned_zeros(shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two loads at half the speed."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def multiply(rows: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """`rows @ packed.T`. The result has extra columns of zeros, up to a whole panel."""
    result = np.empty((len(rows), len(panels) * WIDTH), panels.dtype)
    check_array(words := pack_int32(rows), (None, panels.shape[1]), panels.dtype)
    _multiply(words, panels, result)
    return result


class Projector:
    """Projects rows, less a mean, on some axes, in float32.

    For uint8 rows the axes are rounded to int8, which moves a result by about half a percent of its
    spread and is four times as quick.
    """

    def __init__(self, axes: np.ndarray, mean: np.ndarray) -> None:
        self._axes, self._mean = axes, mean
        self._scales = (np.abs(axes).max(1) / 127 + 1e-30).astype(np.float32)
        rounded = np.rint(axes / self._scales[:, None]).astype(np.int8)
        self._panels, self._origin = pack(rounded), np.float32(rounded @ mean * self._scales)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        check_array(rows, (None, self._axes.shape[1]))
        if rows.dtype != np.uint8:
            return ((rows - self._mean) @ self._axes.T).astype(np.float32)
        result = np.empty((len(rows), len(self._axes)), np.float32)
        _project(pack_int32(rows), self._panels, self._scales, self._origin, result)
        return result


def farthest(dtype: np.dtype) -> Any:
    """More than any squared distance between rows of uint8 or of float32, in the type of one."""
    return np.int32(_FAR) if dtype == np.uint8 else np.float32(np.inf)


def pack_sets(sets: np.ndarray) -> np.ndarray:
    """`pack` for (sets, rows, length), where each set starts a panel of its own."""
    panels = pack(
        np.pad(sets, ((0, 0), (0, -sets.shape[1] % WIDTH), (0, 0))).reshape(-1, sets.shape[2])
    )
    return panels.reshape(len(sets), -1, *panels.shape[1:])


def by_set(sets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of their sets, of which there are `count`, and where each set ends."""
    check_indices(sets, count)
    # Short integers are sorted by counting.
    return np.argsort(sets.astype(np.int16), kind="stable"), np.cumsum(np.bincount(sets))


class NearestCentre:
    """Finds the nearest of some centres, exactly if they are uint8. Ties go to the lowest index.

    It may hold several sets of equally many centres, given as (sets, centres, length).
    """

    def __init__(self, centres: np.ndarray) -> None:
        sets = centres if centres.ndim == 3 else centres[None]
        are_bytes, self._far = sets.dtype == np.uint8, farthest(sets.dtype)
        check_array(sets, (None, None, None), np.uint8 if are_bytes else np.float32)
        (_, count, self._length), self._dtype = sets.shape, sets.dtype
        # Subtracting 128 makes the centres signed, and shifts all of a point's distances equally.
        self._panels = pack_sets((sets ^ 128).view(np.int8) if are_bytes else sets)
        self._squares = np.full((len(sets), self._panels.shape[1] * WIDTH), self._far)
        self._squares[:, :count] = np.square(sets, dtype=self._far.dtype).sum(2)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The index of the centre nearest to each row of `points`."""
        return self._search(points, np.array([len(points)]))

    def in_sets(self, points: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """The same, each within the set of centres that `sets` names for it."""
        (order, ends), nearest = by_set(sets, len(self._panels)), np.empty_like(sets)
        nearest[order] = self._search(points.take(order, 0), ends)
        return nearest

    def _search(self, points: np.ndarray, ends: np.ndarray) -> np.ndarray:
        check_array(points, (None, self._length), self._dtype)
        nearest = np.empty(len(points), np.int32)
        _nearest_by_set(pack_int32(points), ends, self._panels, self._squares, self._far, nearest)
        return nearest


@inlined
def tile(rows: np.ndarray, first: int, panels: np.ndarray, panel: int) -> tuple:
    """The products of four rows with one panel. Rows past the end repeat the last one."""
    last, depth = len(rows) - 1, panels.shape[1]
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    a = b = c = d = simd.splat(panels.dtype.type(0), WIDTH)
    for step in range(depth):
        column = simd.load(panels, (panel * depth + step) * WIDTH, WIDTH)
        a = simd.multiply_add(a, rows[first, step], column)
        b = simd.multiply_add(b, rows[second, step], column)
        c = simd.multiply_add(c, rows[third, step], column)
        d = simd.multiply_add(d, rows[fourth, step], column)
    return a, b, c, d


@inlined
def fill_products(rows: np.ndarray, panels: np.ndarray, result: np.ndarray) -> None:
    """As `multiply`, but callable from compiled code."""
    for panel in range(len(panels)):
        for first in range(0, len(rows), 4):
            sums = tile(rows, first, panels, panel)
            for row in range(4):
                if first + row < len(rows):
                    simd.store(result, (first + row) * result.shape[1] + panel * WIDTH, sums[row])


@jit
def _multiply(rows: np.ndarray, panels: np.ndarray, result: np.ndarray) -> None:
    fill_products(rows, panels, result)


@jit
def _project(
    rows: np.ndarray, panels: np.ndarray, scales: np.ndarray, origin: np.ndarray, result: np.ndarray
) -> None:
    # A few rows at a time, so that their integer sums never leave the cache.
    sums = np.empty((32, len(panels) * WIDTH), np.int32)
    for start in range(0, len(rows), 32):
        some = rows[start : start + 32]
        fill_products(some, panels, sums)
        for row in range(len(some)):
            own, target = sums[row], result[start + row]
            for column in range(len(origin)):
                target[column] = np.float32(own[column]) * scales[column] - origin[column]


_LANE_NUMBERS = np.arange(WIDTH, dtype=np.int32)


@inlined
def keep_cheaper(best: tuple, costs: simd.Vector, start: int) -> tuple:
    """A running argmin: in each lane, the lowest cost so far and the `start` of its vector."""
    return simd.minimum(costs, best[0]), simd.where_less(costs, best[0], start, best[1])


@inlined
def cheapest(best: tuple) -> int:
    """Finish the argmin of `keep_cheaper`. Of equal costs, the first wins."""
    indices = best[1] + simd.load(_LANE_NUMBERS, 0, WIDTH)
    lowest = simd.splat(simd.least(best[0]), WIDTH)
    return simd.least(simd.where_less(lowest, best[0], _FAR, indices))


@jit
def _nearest_by_set(
    rows: np.ndarray,
    ends: np.ndarray,
    panels: np.ndarray,
    squares: np.ndarray,
    far: np.number,
    found: np.ndarray,
) -> None:
    start = 0
    for index, end in enumerate(ends):
        _nearest(rows[start:end], panels[index], squares[index], far, found[start:end])
        start = end


@inlined
def _nearest(
    rows: np.ndarray, panels: np.ndarray, squares: np.ndarray, far: np.number, found: np.ndarray
) -> None:
    for first in range(0, len(rows), 4):
        a = b = c = d = simd.splat(far, WIDTH), simd.splat(np.int32(0), WIDTH)
        for panel in range(len(panels)):
            start = panel * WIDTH
            sums, square = tile(rows, first, panels, panel), simd.load(squares, start, WIDTH)
            a = keep_cheaper(a, square - 2 * sums[0], start)
            b = keep_cheaper(b, square - 2 * sums[1], start)
            c = keep_cheaper(c, square - 2 * sums[2], start)
            d = keep_cheaper(d, square - 2 * sums[3], start)
        winners = cheapest(a), cheapest(b), cheapest(c), cheapest(d)
        for row in range(min(4, len(rows) - first)):
            found[first + row] = winners[row]
