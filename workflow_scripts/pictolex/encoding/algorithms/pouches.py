"""Word pouches (Zhang et al. 2012): clusters of the word histograms of small windows.

A window holds few words, so its distance to every pouch is a short sum of rows from a table with
one row for each word: |bag - pouch|² = |bag|² + |pouch|² - 2 Σ pouch[word]. On a dense grid,
neighbouring windows share most of that sum too. Pouches are rounded to multiples of 1/64, so sums
of whole counts are exact in float32, and a sliding sum equals a fresh one.
"""

from dataclasses import dataclass

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import check_indices, jit, read_only
from pictolex.compute.products import WIDTH, aligned_zeros, cheapest, keep_cheaper
from pictolex.compute.threads import in_parallel, spans
from pictolex.vocabulary.algorithms.kmeans import BLOCK

f32 = np.float32
_STEPS = 64
_FAR = f32(1e30)


@dataclass(frozen=True)
class Bags:
    """Sparse word histograms: bag i has `counts[k]` of `words[k]` for k from `starts[i]` on."""

    starts: np.ndarray
    words: np.ndarray
    counts: np.ndarray
    vocabulary_size: int

    @classmethod
    def of(cls, members: np.ndarray, sizes: np.ndarray, vocabulary_size: int, root: bool) -> "Bags":
        """Count the words in `members`, which lists `sizes[i]` of them for each window in turn."""
        check_indices(members, vocabulary_size)
        starts, words, counts = _count(members, sizes, vocabulary_size)
        return cls(starts, words, np.sqrt(counts) if root else counts, vocabulary_size)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows(self, indices: np.ndarray) -> np.ndarray:
        dense = np.zeros((len(indices), self.vocabulary_size), f32)
        for row, index in zip(dense, indices, strict=True):
            span = slice(self.starts[index], self.starts[index + 1])
            row[self.words[span]] = self.counts[span]
        return dense

    def snap(self, centres: np.ndarray) -> np.ndarray:
        return (np.rint(centres * _STEPS) / _STEPS).astype(f32)

    def assign(self, centres: np.ndarray) -> np.ndarray:
        nearest = NearestPouch(centres)
        parts = in_parallel(lambda span: nearest.of_bags(self, span), spans(len(self), BLOCK))
        return np.concatenate(list(parts))

    def sums(self, labels: np.ndarray, size: int) -> np.ndarray:
        sums = np.zeros((size, self.vocabulary_size), f32)
        _sum_bags(self.starts, self.words, self.counts, labels, sums)
        return sums


class NearestPouch:
    """Finds the nearest of some pouches, given as (pouches, words). Ties go to the lowest index."""

    def __init__(self, pouches: np.ndarray) -> None:
        padded = -(-len(pouches) // WIDTH) * WIDTH
        self._table = aligned_zeros((pouches.shape[1], padded), f32)
        self._table[:, : len(pouches)] = -2 * pouches.T
        self._squares = np.full(padded, _FAR)
        self._squares[: len(pouches)] = np.square(pouches).sum(1)

    def of_bags(self, bags: Bags, span: slice | None = None) -> np.ndarray:
        """The pouch of each bag, or of those in `span`."""
        starts = bags.starts[span.start : span.stop + 1] if span else bags.starts
        return _nearest_to_bags(starts, bags.words, bags.counts, self._table, self._squares)

    def of_grid(self, words: np.ndarray, side: int, step: int) -> np.ndarray:
        """The pouch of every `side` x `side` window of a grid of words, `step` words apart."""
        check_indices(words, len(self._table))
        return _nearest_on_grid(read_only(words), side, step, self._table, self._squares)


@jit
def _count(members: np.ndarray, sizes: np.ndarray, vocabulary_size: int) -> tuple:
    starts = np.zeros(len(sizes) + 1, np.int64)
    words, counts = np.empty(len(members), np.int32), np.zeros(len(members), f32)
    place = np.full(vocabulary_size, -1)
    read = used = 0
    for bag in range(len(sizes)):
        for word in members[read : read + sizes[bag]]:
            if place[word] < starts[bag]:
                place[word], words[used] = used, word
                used += 1
            counts[place[word]] += 1
        read += sizes[bag]
        starts[bag + 1] = used
    return starts, words[:used], counts[:used]


@jit
def _sum_bags(
    starts: np.ndarray, words: np.ndarray, counts: np.ndarray, labels: np.ndarray, sums: np.ndarray
) -> None:
    for bag in range(len(labels)):
        for entry in range(starts[bag], starts[bag + 1]):
            sums[labels[bag], words[entry]] += counts[entry]


@jit
def _nearest_to_bags(
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    squares: np.ndarray,
) -> np.ndarray:
    nearest, padded = np.empty(len(starts) - 1, np.int32), len(squares)
    for bag in range(len(nearest)):
        best = simd.splat(_FAR, WIDTH), simd.splat(np.int32(0), WIDTH)
        for at in range(0, padded, WIDTH):
            costs = simd.load(squares, at, WIDTH)
            for entry in range(np.uint64(starts[bag]), np.uint64(starts[bag + 1])):
                costs += counts[entry] * simd.load(table, words[entry] * padded + at, WIDTH)
            best = keep_cheaper(best, costs, at)
        nearest[bag] = cheapest(best)
    return nearest


@jit
def _nearest_on_grid(
    words: np.ndarray, side: int, step: int, table: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    (rows, columns), padded = words.shape, len(squares)
    windows = max(0, (rows - side) // step + 1) * max(0, (columns - side) // step + 1)
    nearest, found = np.empty(windows, np.int32), 0
    # `strips` sums the last `side` words of each column, and `window` the last `side` strips.
    strips, window = np.zeros((columns, padded), f32), np.empty(padded, f32)
    for y in range(rows):
        row_is_due = y + 1 >= side and (y + 1 - side) % step == 0
        for at in range(padded):
            window[at] = squares[at]
        for x in range(columns):
            entering, leaving = words[y, x] * padded, words[max(y - side, 0), x] * padded
            best = simd.splat(_FAR, WIDTH), simd.splat(np.int32(0), WIDTH)
            for at in range(0, padded, WIDTH):
                strip = simd.load(strips, x * padded + at, WIDTH)
                strip += simd.load(table, entering + at, WIDTH)
                if y >= side:
                    strip -= simd.load(table, leaving + at, WIDTH)
                simd.store(strips, x * padded + at, strip)
                if row_is_due:
                    costs = simd.load(window, at, WIDTH) + strip
                    if x >= side:
                        costs -= simd.load(strips, (x - side) * padded + at, WIDTH)
                    simd.store(window, at, costs)
                    best = keep_cheaper(best, costs, at)
            if row_is_due and x + 1 >= side and (x + 1 - side) % step == 0:
                nearest[found] = cheapest(best)
                found += 1
    return nearest
