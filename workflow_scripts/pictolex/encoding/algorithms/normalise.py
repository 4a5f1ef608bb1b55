"""Power normalisation (Perronnin et al. 2010), mirror parts, and rounding to one byte a number."""

import numpy as np

from pictolex.compute.jit import check_array, jit, read_only
from pictolex.vocabulary.mirror import Mirror

f32 = np.float32


@jit
def power_normalise(rows: np.ndarray, length: float) -> None:
    """In place: take signed square roots, then scale each row that is not zero to `length`."""
    for row in rows:
        total = f32(0)
        for at in range(len(row)):
            total += abs(row[at])
        scale = f32(length) / np.sqrt(total + f32(1e-30))
        for at in range(len(row)):
            row[at] = np.copysign(np.sqrt(abs(row[at])) * scale, row[at])


def mirror_parts(pooled: np.ndarray, mirror: Mirror | None) -> tuple[np.ndarray, np.ndarray]:
    """The part of a (rows, columns, paired words, numbers) vector that a flip keeps, and the rest.

    The second part changes sign under a flip. Each has half the numbers, and their dot products add
    up to those of the whole. A classifier that sees only the first is the one that training on both
    the images and their mirror images would give. `mirror` acts on a word's numbers, if it has
    several.
    """
    rows, columns, words, numbers = pooled.shape
    parts = np.empty((2, rows, columns, words // 2, numbers), f32)
    if mirror and (mirror.order != np.arange(numbers)).any():
        pooled = pooled.copy()
        pooled[:, :, 1::2] = pooled[:, :, 1::2].take(mirror.order, -1)
    check_array(signs := mirror.signs if mirror else np.ones(numbers, f32), (numbers,))
    _sums_and_differences(read_only(pooled), signs.astype(f32), parts)
    return parts[0], parts[1]


@jit
def _sums_and_differences(pooled: np.ndarray, signs: np.ndarray, parts: np.ndarray) -> None:
    (_, rows, columns, pairs, numbers), half = parts.shape, f32(np.sqrt(0.5))
    for row in range(rows):
        for column in range(columns):
            own, opposite = pooled[row, column], pooled[row, columns - 1 - column]
            sums, differences = parts[0, row, column], parts[1, row, column]
            for pair in range(pairs):
                for at in range(numbers):
                    first, second = own[2 * pair, at], opposite[2 * pair + 1, at] * signs[at]
                    sums[pair, at] = (first + second) * half
                    differences[pair, at] = (first - second) * half


def from_mirror_parts(
    symmetric: np.ndarray, asymmetric: np.ndarray, shape: tuple[int, ...], mirror: Mirror | None
) -> np.ndarray:
    """The reverse of `mirror_parts`, for rows of flat parts: (rows, *shape)."""
    whole, half = np.empty((len(symmetric), *shape), f32), f32(np.sqrt(0.5))
    halves = whole[:, :, :, ::2].shape
    partner = ((symmetric - asymmetric) * half).reshape(halves)
    whole[:, :, :, ::2] = ((symmetric + asymmetric) * half).reshape(halves)
    whole[:, :, ::-1, 1::2] = mirror(partner) if mirror else partner  # A flip is its own reverse.
    return whole


@jit
def quantise(values: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """A float32 vector as int8, and the scale that turns it back."""
    # Find the largest magnitude on the floats' bits: they sort alike, and integers vectorise.
    bits, top = values.view(np.int32), np.int32(0)
    for at in range(len(bits)):
        top = max(top, np.int32(bits[at] & np.int32(0x7FFFFFFF)))
    step = np.int32(top).view(f32) / f32(127)
    rounded, inverse = np.empty(len(values), np.int8), f32(1) / step if step > 1e-30 else f32(0)
    for at in range(len(values)):
        rounded[at] = np.int32(np.rint(values[at] * inverse))
    return rounded, step
