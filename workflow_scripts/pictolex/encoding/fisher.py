"""Fisher vectors and VLAD: how an image's descriptors differ from the vocabulary."""

from typing import Literal

import numpy as np
from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.records import Fitted, Record
from pictolex.core.stage import Upstream, Wiring
from pictolex.encoding.pooled import Index, Pooled, Sums
from pictolex.vocabulary.kmeans import shortlists_of
from pictolex.vocabulary.words import from_bytes, mirror_of


class Fisher(Pooled):
    """The gradient of the descriptors' likelihood under a Gaussian mixture."""

    kind: Literal["fisher"] = "fisher"
    per_word: bool = False
    """Give each Gaussian's numbers the same length, so that no frequent pattern dominates."""
    temperature: float = Field(default=1, ge=1, le=100)
    """Above 1, a descriptor is shared more evenly among its likely Gaussians."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require("mixture" in upstream, "Fisher vectors need vocabulary.kind to be mixture.")
        return Wiring(
            rule="encoding",
            needs=("descriptors", *self.region_columns(upstream)),
            tables=("vocabulary",),
            blocks=tuple(self.byte_blocks("fisher", upstream)),
        )

    def sums(self, fitted: Fitted) -> list[Sums]:
        from pictolex.encoding.algorithms.fisher import fisher_mirror, fisher_sums
        from pictolex.vocabulary.algorithms.mixture import Mixture

        table = fitted["vocabulary"]
        weights, means, variances = (table.columns[n] for n in ("weight", "mean", "variance"))
        mixture = Mixture(weights, means, variances, shortlists_of(table, as_floats=True))
        mirror = fisher_mirror(flip) if (flip := mirror_of(table.notes)) else None

        def add(record: Record, regions: Index, cells: np.ndarray, count: int) -> np.ndarray:
            points = record["descriptors"][regions]
            return fisher_sums(mixture, points, cells, count, self.temperature)

        return [Sums("fisher", add, per_word=self.per_word, paired=bool(mirror), mirror=mirror)]


class Vlad(Pooled):
    """For each word, the summed offsets of its descriptors from its centre."""

    kind: Literal["vlad"] = "vlad"
    per_word: bool = True
    """Give each word's numbers the same length, so that no frequent pattern dominates."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require(
            "tree" not in upstream, "VLAD needs a small, flat vocabulary: vocabulary.kind kmeans."
        )
        return Wiring(
            rule="encoding",
            needs=("descriptors", "words", *self.region_columns(upstream)),
            tables=("vocabulary",),
            blocks=tuple(self.byte_blocks("vlad", upstream)),
        )

    def sums(self, fitted: Fitted) -> list[Sums]:
        from pictolex.encoding.algorithms.fisher import vlad_sums

        table = fitted["vocabulary"]
        centres = from_bytes(table.columns["centre"], table.notes["byte_scale"])
        mirror = mirror_of(table.notes)

        def add(record: Record, regions: Index, cells: np.ndarray, count: int) -> np.ndarray:
            points, words = record["descriptors"][regions], record["words"][regions]
            return vlad_sums(centres, points, words, cells, count)

        return [Sums("vlad", add, per_word=self.per_word, paired=bool(mirror), mirror=mirror)]
