"""Where an image's scores come from: each region's share of them, spread over its extent.

The classifier says how each number of an encoding enters the scores, and the encoding says which
regions made that number. A class's map adds up to its score, less the bias and less what comes from
no region, such as a network's class token.

In Fisher vectors and VLAD, most of one descriptor's share is noise that others cancel, and would
hide a crack. So there, shares are pooled among descriptors that are alike.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.records import PLACES, Block, Record, sum_by_bin
from pictolex.core.stage import Attribute, Factors, FactorsByName
from pictolex.features.extractor import Picture
from pictolex.models.chain import Chain, prefix
from pictolex.models.stored import loaded

MAP_SIDE = 64
_FINEST_BINS, _GAMMA, _SINKHORN_STEPS = 32, 7, 3
_GEOMETRY = {*PLACES, "turns", "grids", "shapes"}


class Bins(NamedTuple):
    """Regions of like size and place, which a map need not tell apart."""

    of_regions: np.ndarray
    centres: np.ndarray
    """(bins, 2), in the map's cells."""
    spreads: np.ndarray
    """(bins, 2) standard deviations."""


def map_shape(height: int, width: int) -> tuple[int, int]:
    """The rows and columns of an image's maps."""
    zoom = MAP_SIDE / max(height, width)
    return max(1, round(height * zoom)), max(1, round(width * zoom))


class _BranchEvidence:
    """A fitted chain whose encoding can share scores out among regions."""

    def __init__(self, chain: Chain, attribute: Attribute) -> None:
        self._extractor, self._attribute = chain.extractor, attribute
        self._needs = chain.links[-1].wiring.needs
        geometry = _GEOMETRY & {name for link in chain.links for name in link.gives}
        self._read = chain.reader({*self._needs, *geometry}).transform()

    def maps(
        self, picture: Picture, factors: FactorsByName, shape: tuple[int, int]
    ) -> np.ndarray | None:
        """(classes, *shape) shares of the scores, or None if the branch has no weight."""
        record = self._read({"image": picture})
        regions = np.arange(len(record["x"]))
        bins = _bins(*self._extractor.outlines(record, regions, shape[::-1]), shape)
        needed = {name: record[name] for name in self._needs}
        if (shares := self._attribute(needed, factors, bins.of_regions)) is None:
            return None
        if "descriptors" in needed and len(regions):
            centred = record["descriptors"] - record["descriptors"].mean(0, np.float32)
            shares = _affinities(sum_by_bin(centred, bins.of_regions, regions)) @ shares
        return _spread(shares, bins, shape)


class Evidence:
    """A fitted method's chains, and its classifier's factors."""

    def __init__(
        self, chains: Mapping[str, Chain], blocks: Sequence[Block], factors: Factors
    ) -> None:
        self._blocks, self._factors = {block.name: block for block in blocks}, factors
        self._branches = {}
        for name, chain in chains.items():
            encoding: Any = chain.links[-1].stage
            if attribute := encoding.attribution(
                loaded(chain.select(chain.links[-1].wiring.tables))
            ):
                self._branches[prefix(name)] = _BranchEvidence(chain, attribute)

    def __call__(
        self, picture: Picture, encoded: Record, shape: tuple[int, int]
    ) -> np.ndarray | None:
        """(classes, *shape) shares of the scores, or None if regions have no part in them."""
        maps = [
            branch.maps(picture, partial(self._of_block, encoded, start), shape)
            for start, branch in self._branches.items()
        ]
        return np.sum(used, axis=0) if (used := [own for own in maps if own is not None]) else None

    def _of_block(self, encoded: Record, branch: str, name: str) -> np.ndarray | None:
        return self._factors(encoded, self._blocks[branch + name])


def _affinities(descriptors: np.ndarray) -> np.ndarray:
    """How much of each one's share goes to each other. Rows and columns sum to 1 (Sinkhorn)."""
    unit = descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-12)
    weights = np.exp(_GAMMA * (unit @ unit.T - 1))
    # Each counts only as much as its likest other one, or it would keep nearly all its share.
    np.fill_diagonal(weights, np.exp(-2 * _GAMMA))
    np.fill_diagonal(weights, weights.max(1))
    for _ in range(_SINKHORN_STEPS):
        weights /= weights.sum(1, keepdims=True)
        weights /= weights.sum(0)
    return weights


def _bins(centres: np.ndarray, shapes: np.ndarray, shape: tuple[int, int]) -> Bins:
    radii = np.linalg.norm(shapes, axis=2).clip(1e-3)
    sizes = np.rint(np.log2(radii.prod(1)))  # In half octaves of the radius.
    steps = np.maximum(2 ** (sizes / 2) / 2, MAP_SIDE / _FINEST_BINS)
    keys = np.column_stack([sizes, (centres + 0.5) // steps[:, None]]) @ [2**20, 2**10, 1]
    _, first, of_regions, counts = np.unique(keys, True, True, True)
    means = np.column_stack([np.bincount(of_regions, own) / counts for own in centres.T])
    # A region's weight lies mostly within half its radius, but regions that only touch, as a
    # network's patches do, must be spread wider to leave no gaps.
    _, size_of_bins, alike = np.unique(sizes[first], return_inverse=True, return_counts=True)
    spacing = np.sqrt(shape[0] * shape[1] / alike)[size_of_bins, None]
    spreads = np.clip(spacing / 2, radii[first] / 2, radii[first])
    return Bins(of_regions, means, np.maximum(spreads, 0.6 * steps[first, None]))


def _spread(shares: np.ndarray, bins: Bins, shape: tuple[int, int]) -> np.ndarray:
    """(bins, classes) shares as maps: each bin is a Gaussian that sums to 1 within the image."""

    def along(axis: int, length: int) -> np.ndarray:
        offsets = (np.arange(length) - bins.centres[:, axis, None]) / bins.spreads[:, axis, None]
        weights = np.exp(-0.5 * np.square(offsets).clip(max=50)).astype(np.float32)
        return weights / weights.sum(1, keepdims=True)

    across, down = along(0, shape[1]), along(1, shape[0])
    return np.stack([(down * own[:, None]).T @ across for own in shares.T])
