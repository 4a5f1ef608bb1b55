"""Nearly the nearest of many words, for a tenth of the work.

A few coarse centres divide the space into cells. Each cell has a shortlist of the words that have
the largest share of their points in it, and a point is compared with those alone. Unlike in a tree,
a word may be on several lists (cluster closures: Wang et al. 2012).
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from pictolex.compute.jit import check_array
from pictolex.compute.products import NearestCentre
from pictolex.vocabulary.algorithms.kmeans import DensePoints, kmeans
from pictolex.vocabulary.mirror import Mirror

RELISTING = 7
"""As words move, their lists are made again after so many steps."""
_CELL_ITERATIONS = 8


class Shortlists(NamedTuple):
    """The cells' centres, and (words, cells): whether each word is on each cell's list."""

    cells: np.ndarray
    listed: np.ndarray

    @classmethod
    def of(
        cls, cells: np.ndarray, centres: np.ndarray, counts: np.ndarray, length: int, paired: bool
    ) -> "Shortlists":
        """From (words, cells) counts. Of words with equal shares, the nearer to a cell go first."""
        partners = np.ix_(np.arange(len(centres)) ^ 1, np.arange(len(cells)) ^ 1)
        counts = counts + counts[partners] if paired else counts
        # By counts alone, rare words would be on no list.
        shares, wide = counts / (counts.sum(1, keepdims=True) + 1e-9), centres.astype(np.float64)
        distances = np.square(wide).sum(1)[:, None] - 2 * wide @ cells.T
        best = np.lexsort((distances, -shares), axis=0)
        listed = np.zeros(counts.shape, np.uint8)
        np.put_along_axis(listed, best[:length], 1, 0)
        if paired:  # So that a mirrored point gets the mirrored word.
            listed[:, 1::2] = listed[partners][:, 1::2]
        return cls(cells, listed)

    def words(self, size: int) -> np.ndarray:
        """(cells, length): each cell's list, from a vocabulary of `size` words."""
        check_array(self.listed, (size, len(self.cells)))
        return np.array([np.flatnonzero(own) for own in self.listed.T], np.int32)


class NearestListed:
    """Finds the nearest word on each point's list."""

    def __init__(self, centres: np.ndarray, shortlists: Shortlists) -> None:
        self._cell, self._words = NearestCentre(shortlists.cells), shortlists.words(len(centres))
        self._nearest = NearestCentre(centres[self._words])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.in_cells(points, self._cell(points))

    def in_cells(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The same, if the points' cells are known."""
        return self._words.take(cells * self._words.shape[1] + self._nearest.in_sets(points, cells))


class ListedPoints(DensePoints):
    """Points for k-means. Now and then an assignment is exact, and makes the next ones' lists."""

    def __init__(
        self, points: np.ndarray, length: int, rng: np.random.Generator, mirror: Mirror | None
    ) -> None:
        super().__init__(points)
        self._length, self._paired, self._steps = length, mirror is not None, count()
        self._cells = kmeans(
            DensePoints(points), max(length // 3, 32), rng, _CELL_ITERATIONS, mirror
        )
        self._cell_of = super().assign(self._cells)
        self.shortlists: Shortlists | None = None

    def assign(self, centres: np.ndarray) -> np.ndarray:
        if next(self._steps) % RELISTING and self.shortlists:
            nearest = NearestListed(centres, self.shortlists)
            return self.by_block(lambda own: nearest.in_cells(self.points[own], self._cell_of[own]))
        words, counts = super().assign(centres), np.zeros((len(centres), len(self._cells)))
        np.add.at(counts, (words, self._cell_of), 1)
        self.shortlists = Shortlists.of(self._cells, centres, counts, self._length, self._paired)
        return words
