"""Where an image's scores come from: each region's share of them, spread over its extent.

The classifier says how each number of an encoding enters the scores, and the encoding says which
regions made that number. A class's map adds up to its score, less the bias and less what comes from
no region, such as a network's class token.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.records import PLACES, Block, Record
from pictolex.core.stage import Factors
from pictolex.features.extractor import Picture
from pictolex.models.chain import Chain, prefix
from pictolex.models.stored import loaded

MAP_SIDE = 64
_FINEST_BINS = 32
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


class Evidence:
    """A fitted method's chains, and its classifier's factors."""

    def __init__(
        self, chains: Mapping[str, Chain], blocks: Sequence[Block], factors: Factors
    ) -> None:
        self._blocks, self._factors = {block.name: block for block in blocks}, factors
        self._branches = []
        for name, chain in chains.items():
            encoding: Any = chain.links[-1].stage
            wiring = chain.links[-1].wiring
            if attribute := encoding.attribution(loaded(chain.select(wiring.tables))):
                geometry = _GEOMETRY & {own for link in chain.links for own in link.gives}
                read = chain.reader({*wiring.needs, *geometry}).transform()
                self._branches.append(
                    (prefix(name), chain.extractor, read, wiring.needs, attribute)
                )

    def __call__(
        self, picture: Picture, encoded: Record, shape: tuple[int, int]
    ) -> np.ndarray | None:
        """(classes, *shape) shares of the scores, or None if regions have no part in them."""
        maps = []
        for branch, extractor, read, needs, attribute in self._branches:
            record = read({"image": picture})
            bins = _bins(
                *extractor.outlines(record, np.arange(len(record["x"])), shape[::-1]), shape
            )
            factors = partial(self._of_block, encoded, branch)
            shares = attribute({name: record[name] for name in needs}, factors, bins.of_regions)
            if shares is not None:
                maps.append(_spread(shares, bins, shape))
        return np.sum(maps, axis=0) if maps else None

    def _of_block(self, encoded: Record, branch: str, name: str) -> np.ndarray | None:
        return self._factors(encoded, self._blocks[branch + name])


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
