"""Sets of near-copies among the images of one class, in close to linear time.

1. Each thumbnail is sketched by its lowest spatial frequencies, which trimming barely moves.
2. A forest of random splits finds each sketch's nearest few, in O(n log n).
3. `alignment` checks each such pair in detail, and the pairs that pass are joined into sets.

Some images align by chance. Any two discs or gratings do, so such plain images must also agree
pixel by pixel. So must all images, and ever more closely, while most of the class would be one set:
that is how the class looks (like parts under a fixed camera), not a sign of copying.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pictolex.data.alignment import mismatches
from pictolex.data.copies import THUMBNAIL_SIDE

_FREQUENCIES = 7  # Along each axis.
_LENGTH = 1000
_COARSE_SIDE = 16
_TREES = 8
_LEAF_SIZE = 512
_NEIGHBOURS = 8
_LEAST_COSINE = 0.6  # Above 0.5, which a blank image scores with any other.
_MOST_GAP = 5
_FEW = 8  # A set this small is never taken for the look of its class.
_BATCH = 256


def near_copy_sets(fingerprints: Sequence[bytes]) -> np.ndarray:
    """For each image, the lowest index in its set of near-copies (its own, if it has none)."""
    count = len(fingerprints)
    fine = np.frombuffer(bytearray().join(fingerprints), np.uint8)
    fine = fine.reshape(count, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    coarse = _in_batches(_shrink, fine)
    pairs = _candidates(_sketch(coarse))
    pairs = pairs[_are_aligned(coarse, fine, pairs)]
    gap = _in_batches(lambda batch: _largest_gap(fine[batch[:, 0]], fine[batch[:, 1]]), pairs)
    is_plain = _in_batches(lambda batch: _is_plain(fine[batch]), pairs[:, 0])
    sets = connected_sets(count, pairs[~is_plain | (gap < _MOST_GAP)])
    limit = _MOST_GAP
    while np.bincount(sets).max() > max(_FEW, count // 2):
        sets = connected_sets(count, pairs[gap < limit])
        limit -= 1
    return sets


def connected_sets(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest one that a chain of (n, 2) `links` joins it to."""
    root = np.arange(count)
    while len(links := links[root[links[:, 0]] != root[links[:, 1]]]):
        ends = root[links]
        np.minimum.at(root, ends.max(axis=1), ends.min(axis=1))
        while (root != root[root]).any():
            root = root[root]
    return root


def _in_batches(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """`function` of all the rows, with its temporary arrays kept small."""
    batches = np.split(rows, range(_BATCH, len(rows), _BATCH))
    return np.concatenate([function(batch) for batch in batches])


def _are_aligned(coarse: np.ndarray, fine: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    brightness = fine.mean(axis=(1, 2))[pairs] + 1
    # The darker image is the source, since no tone curve brings back burnt-out highlights.
    darker_first = np.take_along_axis(pairs, np.argsort(brightness, kind="stable"), axis=1)
    # Highlights burn out before shrinking blends them, so a brighter copy fits less well.
    gain = brightness.max(axis=1) / brightness.min(axis=1)
    tolerance = np.interp(gain, (1.03, 1.2), (1, 2.5))
    return mismatches(coarse, fine, darker_first) < tolerance


def _largest_gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The most that each pair differs anywhere, in grey levels, once their contrast is equal."""
    both = np.stack([first, second]).astype(np.float32)
    both -= both.mean(axis=(2, 3), keepdims=True)
    contrast = both.std(axis=(2, 3), keepdims=True) + 1e-3
    both *= contrast.min(axis=0) / contrast
    return np.abs(both[0] - both[1]).max(axis=(1, 2))


def _is_plain(thumbnails: np.ndarray) -> np.ndarray:
    """Whether each has detail in only a small part of its frame, or at only a few frequencies."""
    down, across = np.gradient(thumbnails.astype(np.float32), axis=(1, 2))
    energy = across**2 + down**2
    has_detail = energy > 0.02 * energy.mean(axis=(1, 2), keepdims=True)
    window = np.hanning(THUMBNAIL_SIDE).astype(np.float32)
    power = np.abs(np.fft.fft2((across + 1j * down) * window * window[:, None])) ** 2
    power = np.sort(power.reshape(-1, THUMBNAIL_SIDE**2))
    # Four peaks, each of which the window spreads over 3 x 3 frequencies.
    is_periodic = power[:, -36:].sum(axis=1) > 0.8 * power.sum(axis=1)
    return is_periodic | (has_detail.mean(axis=(1, 2)) < 0.2)


def _shrink(fine: np.ndarray) -> np.ndarray:
    """Smaller thumbnails, blurred enough that alignment converges from afar."""
    factor = THUMBNAIL_SIDE / _COARSE_SIDE
    offsets = (np.arange(THUMBNAIL_SIDE) + 0.5) / factor - np.arange(0.5, _COARSE_SIDE)[:, None]
    weights = np.exp(-0.5 * (offsets / 0.7) ** 2, dtype=np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    coarse = weights @ fine @ weights.T
    # Little is left of a fine texture, so stretch it before rounding. Only white may become white.
    top = np.maximum(coarse.max(axis=(1, 2), keepdims=True), 240)
    coarse -= coarse.min(axis=(1, 2), keepdims=True)
    return np.rint(coarse * top / (coarse.max(axis=(1, 2), keepdims=True) + 0.01)).astype(np.uint8)


def _sketch(coarse: np.ndarray) -> np.ndarray:
    """Cosine coefficients, of one length, and rounded so that their products are exact."""
    frequency = np.arange(_FREQUENCIES)
    phase = np.pi * np.arange(0.5, _COARSE_SIDE) / _COARSE_SIDE
    # The window plays down the borders, which trimming changes most.
    basis = (np.cos(frequency[:, None] * phase) * np.sqrt(np.sin(phase))).astype(np.float32)
    centred = coarse - coarse.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    # Photos are mostly their very lowest frequencies, which say the least.
    sketches = (basis @ centred @ basis.T) * np.hypot(frequency[:, None], frequency)
    sketches = sketches.reshape(len(coarse), -1)
    lengths = np.linalg.norm(sketches, axis=1, keepdims=True)
    return np.rint(_LENGTH * sketches / (lengths + 1e-6)).astype(np.float32)


def _candidates(sketches: np.ndarray) -> np.ndarray:
    """The distinct (n, 2) pairs of an image and one of the nearest that the forest finds."""
    count = len(sketches)
    random = np.random.default_rng(0)
    # A neighbour is coded as similarity * count + index, so that one sort ranks and dedupes.
    best = np.zeros((count, _NEIGHBOURS), np.int64)
    for _ in range(_TREES if count > _LEAF_SIZE else 1):
        found = np.zeros_like(best)
        for leaf in _leaves(sketches, np.arange(count), random):
            similarity, nearest = _nearest(sketches[leaf])
            found[leaf] = similarity * count + leaf[nearest]
        merged = np.sort(np.hstack([best, found]))
        merged[:, 1:][merged[:, 1:] == merged[:, :-1]] = 0
        best = np.sort(merged)[:, -_NEIGHBOURS:]
    image, place = np.nonzero(best // count > _LEAST_COSINE * _LENGTH**2)
    other = best[image, place] % count
    codes = np.unique(np.minimum(image, other) * count + np.maximum(image, other))
    return np.column_stack(np.divmod(codes, count))


def _leaves(
    sketches: np.ndarray, members: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halve `members` along the line through two of them, until the parts are small."""
    if len(members) <= _LEAF_SIZE:
        yield members
        return
    one, other = sketches[random.choice(members, 2, replace=False)]
    order = np.argsort(sketches[members] @ (one - other), kind="stable")
    for half in np.array_split(members[order], 2):
        yield from _leaves(sketches, half, random)


def _nearest(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sketch's greatest products with others (padded with 0), and which those others are."""
    products = sketches @ sketches.T
    # Rounding leaves the lengths unequal, by enough to misorder images that are much alike.
    excess = (products.diagonal() - _LENGTH**2) / 2
    products -= excess
    products -= excess[:, None]
    np.fill_diagonal(products, 0)
    rows = np.arange(len(sketches))
    similarity, nearest = np.empty((2, len(rows), _NEIGHBOURS), np.int64)
    # For so few, repeated argmax beats a partition.
    for k in range(_NEIGHBOURS):
        nearest[:, k] = products.argmax(axis=1)
        similarity[:, k] = products[rows, nearest[:, k]]
        products[rows, nearest[:, k]] = 0
    return similarity, nearest
