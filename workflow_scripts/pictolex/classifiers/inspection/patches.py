"""Unusual parts: how far each patch lies from the good patches that are most like it.

Good patches are remembered in up to 16 banks, each from its own groups of images. A patch x finds
its nearest neighbour in every bank, and m is the mean of the four nearest of those. Its score is
(x - m)' S⁻¹ (x - m), where S is the second moment of x - m over good patches. The plain distance to
one neighbour is PatchCore's score (Roth et al. 2022). S discounts the ways in which good patches
differ anyway, and one faulty image among the good ones can supply only one of the four.

A training image is held out by leaving its bank out of both the search and S.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from pictolex.classifiers.inspection.places import inverse_root
from pictolex.compute.products import NearestCentre
from pictolex.compute.threads import in_parallel
from pictolex.core.folds import assign_folds, rows_by_value
from pictolex.core.records import Columns

f32 = np.float32
ROUGH_MEMORY = 2000
"""A memory this small is drawn evenly, so that it holds next to nothing of a rare fault."""
_BANKS, _NEIGHBOURS, _COMMON = 16, 4, 512
_MEASURED = 12_000  # The most patches that S is measured on.
_BLUR = 0.6  # In patches.
_SEARCHED = 96  # The leading principal components are enough to find neighbours.


class Banks:
    """Good patches as int8 rows, sorted by the `bank` that they belong to."""

    def __init__(self, patches: np.ndarray, bank: np.ndarray) -> None:
        self._patches, self._bank = patches, bank
        self._starts = np.searchsorted(bank, np.arange(bank[-1] + 1))
        self._keys = np.ascontiguousarray(patches[:, :_SEARCHED])
        self._searches = list(map(NearestCentre, np.split(_unsigned(self._keys), self._starts[1:])))
        self._wanted = int(np.clip(len(self._starts) // 3, 1, _NEIGHBOURS))

    def neighbours(self, patches: np.ndarray, without: int | None = None) -> np.ndarray:
        """For each int8 patch, the row of its nearest in each bank. The nearest of all is first."""
        keys = patches[:, :_SEARCHED]
        unsigned, banks = _unsigned(keys), [b for b in range(len(self._starts)) if b != without]
        found = np.column_stack([self._starts[b] + self._searches[b](unsigned) for b in banks])
        offsets = np.subtract(self._keys[found], keys[:, None], dtype=f32)
        order = np.argsort(np.einsum("pbc,pbc->pb", offsets, offsets), axis=1, kind="stable")
        return np.take_along_axis(found, order, axis=1)

    def residuals(self, patches: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """x - m for each patch."""
        nearest = self._patches[neighbours[:, : self._wanted].T]
        return patches - nearest.sum(0, np.int16) * f32(1 / len(nearest))

    def whiteners(self) -> list[np.ndarray]:
        """W with |x W|² = x' S⁻¹ x: without each bank in turn, and last for the mean of those S."""
        count, stride = len(self._starts), -(-len(self._patches) // _MEASURED)
        patches, owners = self._patches[::stride], self._bank[::stride]
        searched = in_parallel(lambda b: self.neighbours(patches[owners == b], b), range(count))
        neighbours = np.concatenate(list(searched))

        def without(bank: int) -> np.ndarray:
            rows = owners != bank
            others = neighbours[rows]
            if count > 2:  # Of two banks, none can be spared.
                others = others[self._bank[others] != bank].reshape(-1, count - 2)
            residuals = self.residuals(patches[rows], others)
            return (residuals.T @ residuals).astype(np.float64) / max(len(residuals), 1)

        moments = list(in_parallel(without, range(count)))
        moments.append(np.mean(moments, axis=0))
        return list(in_parallel(partial(_whitener, count=len(patches)), moments))


class PatchScorer:
    """From a (rows, columns, channels) grid of patches to the map of their scores."""

    def __init__(self, arrays: Columns) -> None:
        self.banks, self._arrays = Banks(arrays["patches"], arrays["bank"]), arrays

    def __call__(self, grid: np.ndarray) -> np.ndarray:
        return self.map(grid, self._arrays["whitener"])

    def map(self, grid: np.ndarray, whitener: np.ndarray, without: int | None = None) -> np.ndarray:
        """The map by some whitener, and without some bank."""
        patches = _rounded(_flat(grid), self._arrays["step"][0])
        white = self.banks.residuals(patches, self.banks.neighbours(patches, without)) @ whitener
        scores = np.einsum("pc,pc->p", white, white).reshape(grid.shape[:2])
        # A fault disturbs adjoining patches too, and noise does not.
        return cv2.GaussianBlur(scores, (0, 0), _BLUR, borderType=cv2.BORDER_REFLECT)


def fit_patches(
    grid: Callable[[int], np.ndarray], groups: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[Columns, list[np.ndarray]]:
    """The arrays of `PatchScorer`, and each image's held-out map. `grid` gives an image by row."""
    count = min(_BANKS, len(set(groups)))
    banks = assign_folds(np.zeros(len(groups), int), groups, count)
    common = None
    if size > ROUGH_MEMORY:
        common = _sample(grid, np.arange(len(groups)), _COMMON, rng)[:, :_SEARCHED].copy()
    drawn = [_sample(grid, rows, size // count, rng, common) for rows in rows_by_value(banks)]
    step = f32(max(*(np.abs(own).max() for own in drawn), 1e-12) / 127)
    arrays = {
        "patches": np.concatenate([_rounded(own, step) for own in drawn]),
        "bank": np.repeat(np.arange(count), list(map(len, drawn))),
        "step": np.array([step]),
    }
    scorer = PatchScorer(arrays)
    whiteners = scorer.banks.whiteners()

    def held_out(row: int) -> np.ndarray:
        return scorer.map(grid(row), whiteners[banks[row]], without=banks[row])

    maps = list(in_parallel(held_out, range(len(groups))))
    return arrays | {"whitener": whiteners[-1]}, maps


def _sample(
    grid: Callable[[int], np.ndarray],
    rows: np.ndarray,
    size: int,
    rng: np.random.Generator,
    common: np.ndarray | None = None,
) -> np.ndarray:
    """About `size` patches, equally many from each image.

    Given some `common` patches, a patch's chance is in proportion to its squared distance from the
    nearest of them, as in k-means++. Little memory then goes on plain background.
    """
    quota, parts = -(-size // len(rows)), []
    for patches in map(_flat, map(grid, rows)):
        waits = rng.exponential(size=len(patches))
        if common is not None:
            keys = np.ascontiguousarray(patches[:, :_SEARCHED])
            waits /= np.square(keys - common[NearestCentre(common)(keys)]).sum(1) + 1e-12
        parts.append(patches[np.argsort(waits)[:quota]])
    return np.concatenate(parts)


def _whitener(moment: np.ndarray, count: int) -> np.ndarray:
    """S is shrunk towards a sphere, the more so the fewer patches it was measured on."""
    channels = len(moment)
    # Rounding alone has a variance of a twelfth, so nothing finer can be known.
    floor = 1 / 12 + moment.trace() / (channels + count)
    return inverse_root(moment + floor * np.eye(channels)).T.astype(f32, order="C")


def _flat(grid: np.ndarray) -> np.ndarray:
    return grid.reshape(-1, grid.shape[2])


def _rounded(values: np.ndarray, step: np.floating) -> np.ndarray:
    return np.rint(values / step).clip(-127, 127).astype(np.int8)


def _unsigned(values: np.ndarray) -> np.ndarray:
    return values.view(np.uint8) ^ 128
