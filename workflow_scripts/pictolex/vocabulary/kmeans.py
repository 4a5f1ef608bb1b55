"""A flat vocabulary."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from pictolex.core.records import Table
from pictolex.core.training import Training
from pictolex.vocabulary.sample import require_descriptors
from pictolex.vocabulary.words import BYTE_ORIGIN, Vocabulary, as_bytes, mirror_of, sampled_points


class KMeans(Vocabulary):
    """Flat k-means. A descriptor's word is its nearest centre."""

    kind: Literal["kmeans"] = "kmeans"
    size: int = Field(default=400, ge=2, le=1_000_000)
    """The number of words."""

    @property
    def most_words(self) -> int:
        return self.size

    def fit(self, training: Training) -> Table:
        centres, _, notes = self.cluster(training)
        return Table({"word": np.arange(len(centres), dtype=np.int32), "centre": centres}, notes)

    def cluster(self, training: Training) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The centres, the points that they were learnt from, and the table's notes."""
        from pictolex.vocabulary.algorithms.kmeans import DensePoints, kmeans

        require_descriptors(training.fitted["sample"], self.size, f"{self.size:,} words")
        points, notes = sampled_points(training.fitted)
        mirror = mirror_of(notes, BYTE_ORIGIN if notes["byte_scale"] else 0)
        rounded = DensePoints(as_bytes(points, notes["byte_scale"]))
        centres = kmeans(rounded, self.size, training.rng(), self.iterations, mirror)
        return centres, points, notes | {"size": len(centres)}

    def lookup(self, table: Table) -> Callable[[np.ndarray], np.ndarray]:
        from pictolex.compute.products import NearestCentre

        return NearestCentre(table.columns["centre"])
