"""A flat vocabulary."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from pictolex.core.records import Table
from pictolex.core.training import Training
from pictolex.vocabulary.sample import require_descriptors
from pictolex.vocabulary.words import (
    BYTE_ORIGIN,
    Vocabulary,
    as_bytes,
    from_bytes,
    mirror_of,
    sampled_points,
)

if TYPE_CHECKING:
    from pictolex.vocabulary.algorithms.shortlists import Shortlists


class KMeans(Vocabulary):
    """Flat k-means. A descriptor's word is its nearest centre."""

    kind: Literal["kmeans"] = "kmeans"
    size: int = Field(default=400, ge=2, le=1_000_000)
    """The number of words."""
    shortlist: int = Field(default=0, ge=0, le=1024)
    """Above 0, a descriptor is compared with [only this many likely words](methods.md#shortlists),
    which is far quicker. Half of `size` or more means all."""

    @property
    def most_words(self) -> int:
        return self.size

    def fit(self, training: Training) -> Table:
        table, _ = self.cluster(training)
        return Table(
            {"word": np.arange(table.notes["size"], dtype=np.int32)} | table.columns, table.notes
        )

    def cluster(self, training: Training) -> tuple[Table, np.ndarray]:
        """The centres with any shortlists, and the points that they were learnt from."""
        from pictolex.vocabulary.algorithms.kmeans import DensePoints, kmeans
        from pictolex.vocabulary.algorithms.shortlists import ListedPoints

        require_descriptors(training.fitted["sample"], self.size, f"{self.size:,} words")
        (points, notes), rng = sampled_points(training.fitted), training.rng()
        mirror = mirror_of(notes, BYTE_ORIGIN if notes["byte_scale"] else 0)
        rounded: Any = DensePoints(as_bytes(points, notes["byte_scale"]))
        if is_listed := 0 < 2 * self.shortlist < self.size:
            rounded = ListedPoints(rounded.points, self.shortlist, rng, mirror)
        columns = {"centre": kmeans(rounded, self.size, rng, self.iterations, mirror)}
        if is_listed:
            columns["listed"] = rounded.shortlists.listed
            notes["cells"] = rounded.shortlists.cells.tolist()
        return Table(columns, notes | {"size": len(columns["centre"])}), points

    def lookup(self, table: Table) -> Callable[[np.ndarray], np.ndarray]:
        from pictolex.compute.products import NearestCentre
        from pictolex.vocabulary.algorithms.shortlists import NearestListed

        centres, shortlists = table.columns["centre"], shortlists_of(table)
        return NearestListed(centres, shortlists) if shortlists else NearestCentre(centres)


def shortlists_of(table: Table, as_floats: bool = False) -> "Shortlists | None":
    """A vocabulary's shortlists, if it has any. Its cells are rounded as its centres, or not."""
    from pictolex.vocabulary.algorithms.shortlists import Shortlists

    if "listed" not in table.columns:
        return None
    cells = np.array(table.notes["cells"], table.columns["centre"].dtype)
    cells = from_bytes(cells, table.notes["byte_scale"]) if as_floats else cells
    return Shortlists(cells, table.columns["listed"])
