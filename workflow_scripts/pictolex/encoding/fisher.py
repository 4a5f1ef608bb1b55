"""Fisher vectors and VLAD: how an image's descriptors differ from the vocabulary."""

from typing import Literal

from pictolex.core.errors import require
from pictolex.core.records import Fitted, Record, Transform, kept
from pictolex.core.stage import Upstream, Wiring, masks
from pictolex.encoding.pooled import Pooled, power_normalised
from pictolex.vocabulary.words import from_bytes, mirror_of


class Fisher(Pooled):
    """The gradient of the descriptors' likelihood under a Gaussian mixture."""

    kind: Literal["fisher"] = "fisher"
    per_word: bool = False
    """Give each Gaussian's numbers the same length, so that no frequent pattern dominates."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require("mixture" in upstream, "Fisher vectors need vocabulary.kind to be mixture.")
        return Wiring(
            rule="encoding",
            needs=("descriptors", *self.places, *masks(upstream)),
            tables=("vocabulary",),
            blocks=tuple(self.byte_blocks("fisher", upstream)),
        )

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.fisher import fisher_mirror, fisher_sums
        from pictolex.encoding.algorithms.pyramid import SpatialPyramid
        from pictolex.vocabulary.algorithms.mixture import Mixture

        table, layout = fitted["vocabulary"], SpatialPyramid(self.layout)
        mixture = Mixture(*(table.columns[name] for name in ("weight", "mean", "variance")))
        mirror = fisher_mirror(flip) if (flip := mirror_of(table.notes)) else None

        def transform(record: Record) -> Record:
            points = record["descriptors"][regions := kept(record)]
            cells = self.cells(layout, record, regions, len(points))
            sums = fisher_sums(mixture, points, cells, layout.cell_count)
            return power_normalised("fisher", layout, sums, bool(mirror), mirror, self.per_word)

        return transform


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
            needs=("descriptors", "words", *self.places, *masks(upstream)),
            tables=("vocabulary",),
            blocks=tuple(self.byte_blocks("vlad", upstream)),
        )

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.fisher import vlad_sums
        from pictolex.encoding.algorithms.pyramid import SpatialPyramid

        table, layout = fitted["vocabulary"], SpatialPyramid(self.layout)
        centres = from_bytes(table.columns["centre"], table.notes["byte_scale"])
        mirror = mirror_of(table.notes)

        def transform(record: Record) -> Record:
            points = record["descriptors"][regions := kept(record)]
            cells = self.cells(layout, record, regions, len(points))
            sums = vlad_sums(centres, points, record["words"][regions], cells, layout.cell_count)
            return power_normalised("vlad", layout, sums, bool(mirror), mirror, self.per_word)

        return transform
