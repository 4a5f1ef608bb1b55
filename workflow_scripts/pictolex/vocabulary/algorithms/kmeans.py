"""k-means by Lloyd's algorithm, on dense rows or on sparse bags of words.

No point's nearest centre depends on the other points in its batch, so the result is the same on any
number of threads. The centres of uint8 points are rounded to uint8, which makes distances exact.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pictolex.compute.jit import jit, read_only
from pictolex.compute.products import NearestCentre
from pictolex.compute.threads import in_parallel, spans
from pictolex.vocabulary.mirror import Mirror

BLOCK = 16_384


class Points(Protocol):
    """What k-means needs of the things that it clusters."""

    def __len__(self) -> int: ...

    def rows(self, indices: np.ndarray) -> np.ndarray:
        """Some of the points, as a dense matrix."""

    def snap(self, centres: np.ndarray) -> np.ndarray:
        """The centres, rounded as `assign` needs them."""

    def assign(self, centres: np.ndarray) -> np.ndarray:
        """Each point's nearest centre."""

    def sums(self, labels: np.ndarray, size: int) -> np.ndarray:
        """The sum of the points with each label."""


class DensePoints:
    """Rows of uint8 or float32."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, self._are_bytes = read_only(points), points.dtype == np.uint8

    def __len__(self) -> int:
        return len(self.points)

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return self.points[indices]

    def snap(self, centres: np.ndarray) -> np.ndarray:
        return np.rint(centres).astype(np.uint8) if self._are_bytes else centres

    def assign(self, centres: np.ndarray) -> np.ndarray:
        nearest = NearestCentre(centres)
        return self.by_block(lambda span: nearest(self.points[span]))

    def by_block(self, assign: Callable[[slice], np.ndarray]) -> np.ndarray:
        """Every point's label, from a function that labels some of them."""
        blocks = spans(len(self), BLOCK)
        return np.concatenate(list((in_parallel if len(blocks) > 1 else map)(assign, blocks)))

    def sums(self, labels: np.ndarray, size: int) -> np.ndarray:
        sums = np.zeros((size, self.points.shape[1]), np.uint32 if self._are_bytes else np.float64)
        return sum_by_label(self.points, labels, sums)


@jit
def sum_by_label(points: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Add each row to `sums[label]`."""
    for row in range(len(points)):
        point, target = points[row], sums[labels[row]]
        for column in range(len(point)):
            target[column] += point[column]
    return sums


def kmeans(
    points: Points,
    size: int,
    rng: np.random.Generator,
    iterations: int = 25,
    mirror: Mirror | None = None,
) -> np.ndarray:
    """`size` centres, or fewer if there are not that many distinct points.

    With a `mirror`, centres 2k and 2k + 1 are each other's mirror image, as if every point were
    there a second time, mirrored.
    """
    free = _distinct_rows(points, size // 2 if mirror else size, rng).astype(np.float32)
    centres = points.snap(mirror.with_partners(free) if mirror else free)
    for _ in range(iterations):
        labels = points.assign(centres)
        counts = np.bincount(labels, minlength=len(centres))[:, None].astype(np.float32)
        means = points.sums(labels, len(centres)).astype(np.float32) / np.maximum(counts, 1)
        if mirror:
            means = counts[::2] * means[::2] + counts[1::2] * mirror(means[1::2])
            counts = counts[::2] + counts[1::2]
            means /= np.maximum(counts, 1)
        if (empty := counts[:, 0] == 0).any():
            means[empty] = points.rows(rng.integers(len(points), size=empty.sum()))
        previous, centres = centres, points.snap(mirror.with_partners(means) if mirror else means)
        if np.array_equal(previous, centres):
            break
    return centres


def _distinct_rows(points: Points, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random points, no two alike: plain backgrounds give the same descriptor many times over."""
    order = rng.permutation(len(points))
    found: dict[bytes, np.ndarray] = {}
    for span in spans(len(order), 2 * count):
        found.update((row.tobytes(), row) for row in points.rows(order[span]))
        if len(found) >= count:
            break
    return np.array(list(found.values())[:count])
