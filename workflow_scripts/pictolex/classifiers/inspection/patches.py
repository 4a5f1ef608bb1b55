"""Unusual parts: how far each patch lies from the good patches that are most like it.

Good patches are remembered in up to 16 banks, each from its own groups of images. A patch x finds
its nearest neighbour in every bank, and m is the mean of the four nearest of those. Its score is
(x - m)' S⁻¹ (x - m), where S is the second moment of x - m over good patches. The plain distance to
one neighbour is PatchCore's score (Roth et al. 2022). S discounts the ways in which good patches
differ anyway, and one faulty image among the good ones can supply only one of the four.

A training image is held out by leaving its bank out of both the search and S.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pictolex.compute.products import NearestCentre
from pictolex.compute.threads import in_parallel
from pictolex.core.folds import assign_folds, rows_by_value
from pictolex.core.records import Columns

f32 = np.float32
_BANKS, _NEIGHBOURS = 16, 4
_SEARCHED = 96  # The leading principal components are enough to find neighbours.


class Banks:
    """Good patches as int8 rows, sorted by the `bank` that they belong to."""

    def __init__(self, patches: np.ndarray, bank: np.ndarray, step: float) -> None:
        self._patches, self._step = patches, f32(step)
        self._starts = np.searchsorted(bank, np.arange(bank[-1] + 1))
        self._keys = np.ascontiguousarray(patches[:, :_SEARCHED])
        unsigned = self._keys.view(np.uint8) ^ 128
        self._searches = list(map(NearestCentre, np.split(unsigned, self._starts[1:])))
        self._wanted = int(np.clip(len(self._starts) // 2, 1, _NEIGHBOURS))

    def neighbours(self, grid: np.ndarray, without: int | None = None) -> np.ndarray:
        """(patches, neighbours) rows, each from another bank."""
        keys = _rounded(_flat(grid)[:, :_SEARCHED], self._step)
        unsigned = keys.view(np.uint8) ^ 128
        banks = [bank for bank in range(len(self._starts)) if bank != without]
        found = np.column_stack([self._starts[b] + self._searches[b](unsigned) for b in banks])
        offsets = np.subtract(self._keys[found], keys[:, None], dtype=f32)
        order = np.argsort(np.einsum("pbc,pbc->pb", offsets, offsets), axis=1, kind="stable")
        return np.take_along_axis(found, order[:, : self._wanted], axis=1)

    def residuals(self, grid: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """x - m for each patch, in steps."""
        sums = self._patches[neighbours.T].sum(0, np.int16)
        return _flat(grid) / self._step - sums * f32(1 / neighbours.shape[1])


def fit_patches(
    grid: Callable[[int], np.ndarray], groups: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[Columns, list[np.ndarray]]:
    """The arrays of `PatchScorer`, and each image's held-out map. `grid` gives an image by row."""
    count = min(_BANKS, len(set(groups)))
    members = rows_by_value(assign_folds(np.zeros(len(groups), int), groups, count))
    drawn = [_sample(grid, rows, max(size // count, 1), rng) for rows in members]
    step = max(*(np.abs(own).max() for own in drawn), 1e-12) / 127
    arrays = {
        "patches": _rounded(np.concatenate(drawn), step),
        "bank": np.repeat(np.arange(count), list(map(len, drawn))),
        "step": np.array([step], f32),
    }
    banks = Banks(arrays["patches"], arrays["bank"], step)

    def search(bank: int) -> tuple[list[np.ndarray], np.ndarray]:
        found, moment = [], np.zeros((drawn[0].shape[1],) * 2)
        for own in map(grid, members[bank]):
            found.append(banks.neighbours(own, without=bank))
            residuals = banks.residuals(own, found[-1])
            moment += residuals.T @ residuals
        return found, moment

    neighbours, moments = zip(*in_parallel(search, range(count)), strict=True)
    sizes, total = np.array([sum(map(len, own)) for own in neighbours]), np.sum(moments, axis=0)

    def held_out(bank: int) -> list[np.ndarray]:
        whitener = _whitener(total - moments[bank], sizes.sum() - sizes[bank])
        return list(map(partial(_map, banks, whitener), map(grid, members[bank]), neighbours[bank]))

    maps = [own for some in in_parallel(held_out, range(count)) for own in some]
    arrays["whitener"] = _whitener(total, sizes.sum())
    return arrays, [maps[place] for place in np.argsort(np.concatenate(members))]


class PatchScorer:
    """From a (rows, columns, channels) grid of patches to the map of their scores."""

    def __init__(self, arrays: Columns) -> None:
        self._banks = Banks(arrays["patches"], arrays["bank"], arrays["step"][0])
        self._whitener = arrays["whitener"]

    def __call__(self, grid: np.ndarray) -> np.ndarray:
        return _map(self._banks, self._whitener, grid, self._banks.neighbours(grid))


def _sample(
    grid: Callable[[int], np.ndarray], rows: Sequence[int], size: int, rng: np.random.Generator
) -> np.ndarray:
    """About `size` patches, equally many from each image."""
    quota, parts = -(-size // len(rows)), []
    for patches in map(_flat, map(grid, rows)):
        parts.append(patches[rng.permutation(len(patches))[:quota]])
    return np.concatenate(parts)


def _whitener(moment: np.ndarray, count: int) -> np.ndarray:
    """W with |x W|² = x' S⁻¹ x. S is shrunk towards a sphere, the more the fewer its patches."""
    channels = len(moment)
    # Rounding adds a twelfth of a squared step, so nothing finer can be known.
    floor = 1 / 12 + moment.trace() / count / (channels + count)
    root = np.linalg.cholesky(moment / count + floor * np.eye(channels))
    return np.ascontiguousarray(np.linalg.inv(root).T, f32)


def _map(
    banks: Banks, whitener: np.ndarray, grid: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    white = banks.residuals(grid, neighbours) @ whitener
    # A fault disturbs adjoining patches too, and noise does not.
    return gaussian_filter(np.einsum("pc,pc->p", white, white).reshape(grid.shape[:2]), 0.6)


def _flat(grid: np.ndarray) -> np.ndarray:
    return grid.reshape(-1, grid.shape[2])


def _rounded(values: np.ndarray, step: float | np.floating) -> np.ndarray:
    return np.rint(values / step).clip(-127, 127).astype(np.int8)
