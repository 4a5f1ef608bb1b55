"""A mixture of Gaussians with diagonal covariances.

With z = (x, x², 1), a component's log-density is linear in z, and its sufficient statistics are the
sum of z weighted by its posteriors. So one matrix product and one sparse sum serve both EM and the
Fisher vector. With shortlists, a point is shared only among the components on its cell's list.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import check_array, inlined, jit, read_only
from pictolex.compute.products import (
    WIDTH,
    NearestCentre,
    aligned_zeros,
    by_set,
    fill_products,
    pack_sets,
)
from pictolex.compute.threads import in_parallel, spans
from pictolex.vocabulary.algorithms.kmeans import BLOCK, sum_by_label
from pictolex.vocabulary.algorithms.shortlists import RELISTING, Shortlists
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

    def __init__(
        self,
        weights: np.ndarray,
        means: np.ndarray,
        variances: np.ndarray,
        shortlists: Shortlists | None = None,
    ) -> None:
        self.weights, self.means, self.variances = (
            np.asarray(part, f32) for part in (weights, means, variances)
        )
        check_array(self.means, (len(self.weights), None))
        check_array(self.variances, self.means.shape)
        self.shortlists, every = shortlists, np.arange(len(self.weights), dtype=np.int32)
        self._lists = shortlists.words(len(every)) if shortlists else every[None]
        self._list_of = NearestCentre(shortlists.cells) if shortlists else None

    @cached_property
    def _panels(self) -> np.ndarray:
        """For each list, the factors that turn z into its components' negative log-densities."""
        means, precisions = self.means.astype(np.float64), 1 / self.variances.astype(np.float64)
        constant = (means**2 * precisions - np.log(precisions)).sum(1) / 2 - np.log(self.weights)
        factors = np.column_stack([-means * precisions, precisions / 2, constant]).astype(f32)
        filler = np.zeros((len(self._lists), -self._lists.shape[1] % WIDTH, factors.shape[1]), f32)
        filler[..., -1] = 1e30
        return pack_sets(np.concatenate([factors[self._lists], filler], axis=1))

    def sums(
        self, points: np.ndarray, cells: np.ndarray, count: int, temperature: float = 1
    ) -> np.ndarray:
        """(count, k, padded) sums of z over the points in each cell. `split` names the parts.

        Posteriors are taken to the power 1 / `temperature`, and made to sum to 1 again.
        """
        components, dimensions = self.means.shape
        check_array(points, (len(cells), dimensions))
        padded = -(-(2 * dimensions + 1) // _LANES) * _LANES
        sums = aligned_zeros((count, components, padded), f32)
        scratch = aligned_zeros((_ROWS, padded), f32)
        costs = aligned_zeros((_ROWS, self._panels.shape[1] * WIDTH), f32)
        points = _as_floats(points)
        lists = self._list_of(points) if self._list_of else np.zeros(len(points), np.int32)
        order, ends = by_set(lists, len(self._lists))
        mixture = self._lists, self._panels, f32(1 / temperature)
        _accumulate(points, cells, order, ends, *mixture, scratch, costs, sums)
        return sums

    def split(self, sums: np.ndarray) -> Moments:
        """The parts of what `sums` returns."""
        end = self.means.shape[1]
        return Moments(sums[..., 2 * end, None], sums[..., :end], sums[..., end : 2 * end])


def fit_mixture(
    points: np.ndarray,
    labels: np.ndarray,
    size: int,
    iterations: int,
    mirror: Mirror | None = None,
    shortlists: Shortlists | None = None,
) -> Mixture:
    """EM from a first, hard assignment of the points. A `mirror` ties components 2k and 2k + 1.

    The cells of `shortlists` stay, and their lists follow the components.
    """
    points = _as_floats(points)
    spread = points.var(0)
    floor = _VARIANCE_FLOOR * np.maximum(spread, 1e-3 * spread.mean() + 1e-6)
    first, second = (
        sum_by_label(read_only(powers), labels, np.zeros((size, points.shape[1])))
        for powers in (points, points * points)
    )
    moments = Moments(np.bincount(labels, minlength=size)[:, None], first, second)
    for step in range(iterations):
        mixture = _maximise(moments, floor, mirror, shortlists)
        if shortlists and step % RELISTING == 0:
            mixture = _relisted(mixture, shortlists, points, paired=bool(mirror))
        moments, shortlists = _expect(mixture, points), mixture.shortlists
    return _maximise(moments, floor, mirror, shortlists)


def _relisted(mixture: Mixture, old: Shortlists, points: np.ndarray, paired: bool) -> Mixture:
    """With the components that take the most of each cell's points, when all may."""
    parts, cell_of = (mixture.weights, mixture.means, mixture.variances), NearestCentre(old.cells)
    whole = Mixture(*parts)

    def masses(span: slice) -> np.ndarray:
        sums = whole.sums(points[span], cell_of(points[span]), len(old.cells))
        return whole.split(sums).mass[..., 0].T.astype(float)

    counts = np.sum(list(in_parallel(masses, spans(len(points), BLOCK))), axis=0)
    length = int(old.listed[:, 0].sum())
    return Mixture(*parts, Shortlists.of(old.cells, mixture.means, counts, length, paired))


def _as_floats(points: np.ndarray) -> np.ndarray:
    return read_only(points.astype(f32, copy=False))


def _expect(mixture: Mixture, points: np.ndarray) -> Moments:
    def sums(span: slice) -> np.ndarray:
        return mixture.sums(points[span], np.zeros(len(points[span]), np.int32), 1)[0]

    return mixture.split(np.stack(list(in_parallel(sums, spans(len(points), BLOCK)))).sum(0, float))


def _maximise(
    moments: Moments, floor: np.ndarray, mirror: Mirror | None, shortlists: Shortlists | None
) -> Mixture:
    mass, first, second = moments
    if mirror:
        partner = np.arange(len(mass)) ^ 1
        mass, first = mass + mass[partner], first + mirror(first[partner])
        second, floor = second + second[partner][:, mirror.order], (floor + floor[mirror.order]) / 2
    mass = mass + 1e-6  # A component that lost all its points stays defined.
    means = first / mass
    weights = np.maximum(mass[:, 0], 1)
    variances = np.maximum(second / mass - means**2, floor)
    return Mixture(weights / weights.sum(), means, variances, shortlists)


@inlined
def _likely(
    costs: np.ndarray, power: np.float32, chosen: np.ndarray, posteriors: np.ndarray
) -> int:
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
        posteriors[index] = np.exp(power * (lowest - costs[chosen[index]]))
        total += posteriors[index]
    for index in range(count):
        posteriors[index] /= total
    return count


@jit
def _accumulate(
    points: np.ndarray,
    cells: np.ndarray,
    order: np.ndarray,
    ends: np.ndarray,
    lists: np.ndarray,
    panels: np.ndarray,
    power: np.float32,
    z: np.ndarray,
    costs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The points of list n are `order[ends[n - 1] : ends[n]]`."""
    dimensions, (_, components, padded) = points.shape[1], sums.shape
    chosen, posteriors = np.empty(costs.shape[1], np.int64), np.empty(costs.shape[1], f32)
    start = own = 0
    while start < len(points):
        while start == ends[own]:
            own += 1
        rows = order[start : min(start + _ROWS, ends[own])]
        start += len(rows)
        for row in range(len(rows)):
            point, plain, squares = points[rows[row]], z[row], z[row, dimensions:]
            for column in range(dimensions):
                plain[column], squares[column] = point[column], point[column] * point[column]
            squares[dimensions] = 1
        fill_products(z[: len(rows)], panels[own], costs)
        for row in range(len(rows)):
            for index in range(_likely(costs[row], power, chosen, posteriors)):
                target = (cells[rows[row]] * components + lists[own, chosen[index]]) * padded
                for at in range(0, padded, _LANES):
                    share = posteriors[index] * simd.load(z, row * padded + at, _LANES)
                    simd.store(sums, target + at, simd.load(sums, target + at, _LANES) + share)
