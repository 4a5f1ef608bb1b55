"""A mixture of Gaussians with diagonal covariances.

With z = (x, x², 1), a component's log-density is linear in z, and its sufficient statistics are the
sum of z weighted by its posteriors. So one matrix product and one sparse sum serve both EM and the
Fisher vector.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import check_array, inlined, jit, read_only
from pictolex.compute.products import WIDTH, aligned_zeros, fill_products, pack
from pictolex.compute.threads import in_parallel, spans
from pictolex.vocabulary.algorithms.kmeans import BLOCK, sum_by_label
from pictolex.vocabulary.mirror import Mirror

f32 = np.float32
_LANES = 16
_ROWS = 32
_NEGLIGIBLE = 7.0  # A component e^7 times less likely than the best one gets nothing.
_VARIANCE_FLOOR = 0.02  # As a share of the data's variance along that dimension.


class Moments(NamedTuple):
    """For each component, the posterior-weighted sums of 1, x and x²."""

    mass: np.ndarray
    first: np.ndarray
    second: np.ndarray


class Mixture:
    """Weights (k,), means (k, d) and variances (k, d)."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self.weights, self.means, self.variances = (
            np.asarray(part, f32) for part in (weights, means, variances)
        )
        check_array(self.means, (len(self.weights), None))
        check_array(self.variances, self.means.shape)

    @cached_property
    def _panels(self) -> np.ndarray:
        """The factors that turn z into each component's negative log-density."""
        means, precisions = self.means.astype(np.float64), 1 / self.variances.astype(np.float64)
        constant = (means**2 * precisions - np.log(precisions)).sum(1) / 2 - np.log(self.weights)
        factors = np.column_stack([-means * precisions, precisions / 2, constant]).astype(f32)
        filler = np.zeros((-len(factors) % WIDTH, factors.shape[1]), f32)
        filler[:, -1] = 1e30
        return pack(np.concatenate([factors, filler]))

    def sums(self, points: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
        """(count, k, padded) sums of z over the points in each cell. `split` names the parts."""
        components, dimensions = self.means.shape
        check_array(points, (len(cells), dimensions))
        padded = -(-(2 * dimensions + 1) // _LANES) * _LANES
        sums = aligned_zeros((count, components, padded), f32)
        scratch = aligned_zeros((_ROWS, padded), f32)
        costs = aligned_zeros((_ROWS, len(self._panels) * WIDTH), f32)
        _accumulate(_as_floats(points), cells, self._panels, scratch, costs, sums)
        return sums

    def split(self, sums: np.ndarray) -> Moments:
        """The parts of what `sums` returns."""
        end = self.means.shape[1]
        return Moments(sums[..., 2 * end, None], sums[..., :end], sums[..., end : 2 * end])


def fit_mixture(
    points: np.ndarray, labels: np.ndarray, size: int, iterations: int, mirror: Mirror | None = None
) -> Mixture:
    """EM from a first, hard assignment of the points. A `mirror` ties components 2k and 2k + 1."""
    points = _as_floats(points)
    spread = points.var(0)
    floor = _VARIANCE_FLOOR * np.maximum(spread, 1e-3 * spread.mean() + 1e-6)
    first, second = (
        sum_by_label(read_only(powers), labels, np.zeros((size, points.shape[1])))
        for powers in (points, points * points)
    )
    moments = Moments(np.bincount(labels, minlength=size)[:, None], first, second)
    for _ in range(iterations):
        moments = _expect(_maximise(moments, floor, mirror), points)
    return _maximise(moments, floor, mirror)


def _as_floats(points: np.ndarray) -> np.ndarray:
    return read_only(points.astype(f32, copy=False))


def _expect(mixture: Mixture, points: np.ndarray) -> Moments:
    def sums(span: slice) -> np.ndarray:
        return mixture.sums(points[span], np.zeros(len(points[span]), np.int32), 1)[0]

    return mixture.split(np.stack(list(in_parallel(sums, spans(len(points), BLOCK)))).sum(0, float))


def _maximise(moments: Moments, floor: np.ndarray, mirror: Mirror | None) -> Mixture:
    mass, first, second = moments
    if mirror:
        partner = np.arange(len(mass)) ^ 1
        mass, first = mass + mass[partner], first + mirror(first[partner])
        second, floor = second + second[partner][:, mirror.order], (floor + floor[mirror.order]) / 2
    mass = mass + 1e-6  # A component that lost all its points stays defined.
    means = first / mass
    weights = np.maximum(mass[:, 0], 1)
    return Mixture(weights / weights.sum(), means, np.maximum(second / mass - means**2, floor))


@inlined
def _likely(costs: np.ndarray, chosen: np.ndarray, posteriors: np.ndarray) -> int:
    """Write one point's likely components and their posteriors, and return their number."""
    lows = simd.load(costs, 0, _LANES)
    for at in range(_LANES, len(costs), _LANES):
        lows = simd.minimum(lows, simd.load(costs, at, _LANES))
    lowest = simd.least(lows)
    count, total = 0, f32(0)
    for at in range(0, len(costs), _LANES):
        lanes = simd.lanes_at_most(simd.load(costs, at, _LANES), lowest + f32(_NEGLIGIBLE))
        while lanes:
            chosen[count] = at + simd.lowest_bit(lanes)
            lanes &= lanes - 1
            count += 1
    for index in range(count):
        posteriors[index] = np.exp(lowest - costs[chosen[index]])
        total += posteriors[index]
    for index in range(count):
        posteriors[index] /= total
    return count


@jit
def _accumulate(
    points: np.ndarray,
    cells: np.ndarray,
    panels: np.ndarray,
    z: np.ndarray,
    costs: np.ndarray,
    sums: np.ndarray,
) -> None:
    dimensions, (_, components, padded) = points.shape[1], sums.shape
    chosen, posteriors = np.empty(costs.shape[1], np.int64), np.empty(costs.shape[1], f32)
    for start in range(0, len(points), _ROWS):
        rows = min(_ROWS, len(points) - start)
        for row in range(rows):
            point, plain, squares = points[start + row], z[row], z[row, dimensions:]
            for column in range(dimensions):
                plain[column], squares[column] = point[column], point[column] * point[column]
            squares[dimensions] = 1
        fill_products(z[:rows], panels, costs)
        for row in range(rows):
            for index in range(_likely(costs[row], chosen, posteriors)):
                target = (cells[start + row] * components + chosen[index]) * padded
                for at in range(0, padded, _LANES):
                    share = posteriors[index] * simd.load(z, row * padded + at, _LANES)
                    simd.store(sums, target + at, simd.load(sums, target + at, _LANES) + share)
