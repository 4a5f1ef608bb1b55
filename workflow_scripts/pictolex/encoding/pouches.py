"""Word pouches: a vocabulary of small neighbourhoods of words."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from pictolex.core.errors import InputError
from pictolex.core.records import Fitted, Record, Table, Transform, kept, places_apart
from pictolex.core.stage import Stage, Upstream, Wiring, masks, turns
from pictolex.core.training import Training

if TYPE_CHECKING:
    from pictolex.encoding.algorithms.windows import WindowGrid

_IMAGES = 500


class Pouches(Stage):
    """Clusters of the word histograms of square windows.

    On a whole dense grid, windows lie `stride` apart. Otherwise there is one round each kept
    region.
    """

    size: int = Field(default=0, ge=0, le=65_536)
    """The number of pouches. 0 means words alone."""
    window: int = Field(default=48, ge=4, le=512)
    """A window's side in pixels. It holds the patches that fit, or the regions centred in it."""
    stride: int = Field(default=8, ge=1, le=512)
    """Pixels from one window to the next, on a dense grid."""
    root: bool = False
    """Cluster the square roots of the counts."""
    sample: int = Field(default=50_000, ge=1, le=2_000_000)
    """How many windows to learn from."""
    iterations: int = Field(default=25, ge=1, le=1000)
    """The most steps that k-means takes."""

    def wiring(self, upstream: Upstream) -> Wiring | None:
        if not self.size:
            return None
        whole_grid = "grids" in upstream and not masks(upstream)
        scattered = ("x", "y", *turns(upstream), *masks(upstream))
        needs = ("words", "grids") if whole_grid else ("words", *scattered)
        return Wiring(
            needs=needs,
            gives=("pouches", "pouch_regions"),
            tables=("vocabulary", "pouch_vocabulary"),
            fit_rule="pouch_vocabulary",
            fit_needs=needs,
            fit_tables=("vocabulary",),
        )

    def fit(self, training: Training) -> Table:
        from pictolex.encoding.algorithms.pouches import Bags
        from pictolex.vocabulary.algorithms.kmeans import kmeans
        from pictolex.vocabulary.mirror import Mirror

        rows = training.balanced_rows(_IMAGES)
        quota = math.ceil(self.sample / len(rows))

        def some_windows(record: Record) -> tuple[np.ndarray, np.ndarray]:
            return self._windows(record, lambda n: training.draw(record["sha256"], n, quota))[1:]

        drawn = map(some_windows, training.records(rows))
        members, sizes = map(np.concatenate, zip(*drawn, strict=True))
        if len(sizes) < self.size:
            raise InputError(
                f"The training images give {len(sizes):,} windows, too few for {self.size:,} "
                "pouches. Lower pouches.size or pouches.window, or add training images."
            )
        words = training.fitted["vocabulary"].notes
        mirror = Mirror.of_pairs(words["size"]) if words["mirror"] else None
        bags = Bags.of(members, sizes, words["size"], self.root)
        centres = kmeans(
            bags, max(self.size, 2 * bool(mirror)), training.rng(), self.iterations, mirror
        )
        columns = {"pouch": np.arange(len(centres), dtype=np.int32), "word_counts": centres}
        return Table(columns, {"size": len(centres)})

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.compute.jit import check_array
        from pictolex.encoding.algorithms.pouches import Bags, NearestPouch

        centres = fitted["pouch_vocabulary"].columns["word_counts"]
        check_array(centres, (None, fitted["vocabulary"].notes["size"]))
        nearest = NearestPouch(centres)

        def transform(record: Record) -> Record:
            if "grids" not in record or self.root:
                middles, members, sizes = self._windows(record, np.arange)
                pouches = nearest.of_bags(Bags.of(members, sizes, centres.shape[1], self.root))
                return {"pouches": pouches, "pouch_regions": middles}
            parts = [
                (nearest.of_grid(grid.words(record["words"]), grid.side, grid.step), grid.middles)
                for grid in self._grids(record)
            ]
            pouches, middles = map(np.concatenate, zip(*parts, strict=True))
            return {"pouches": pouches, "pouch_regions": middles}

        return transform

    def _grids(self, record: Record) -> Iterator["WindowGrid"]:
        from pictolex.encoding.algorithms.windows import window_grid

        start = 0
        for rows, columns, patch, stride in record["grids"].tolist():
            side, step = (self.window - patch) // stride + 1, max(1, self.stride // stride)
            yield window_grid(start, rows, columns, side, step)
            start += rows * columns

    def _windows(
        self, record: Record, choose: Callable[[int], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the windows that `choose` picks: their middle regions, their words, and how many."""
        from pictolex.encoding.algorithms.windows import grid_members, neighbours

        if "grids" in record:
            middles, members, sizes = grid_members(list(self._grids(record)), choose)
            return middles, record["words"][members], sizes
        regions = np.arange(len(record["words"]))[kept(record)]
        xy, chosen = places_apart(record)[regions], choose(len(regions))
        members, sizes = neighbours(xy, xy[chosen], self.window / 2)
        return regions[chosen], record["words"][regions[members]], sizes
