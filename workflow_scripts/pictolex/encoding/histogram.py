"""Bags of words and of pouches."""

from typing import Literal

import numpy as np

from pictolex.core.errors import require
from pictolex.core.records import Block, Fitted, Record, Transform, kept
from pictolex.core.stage import Upstream, Wiring, masks
from pictolex.encoding.pooled import Pooled, power_normalised

_VOCABULARIES = {"words": "vocabulary", "pouches": "pouch_vocabulary"}


class Histogram(Pooled):
    """How often each word, and each pouch, occurs in each part of the image."""

    kind: Literal["histogram"] = "histogram"
    normalise: Literal["sum", "root", "fourth-root"] = "sum"
    """`sum`: shares that sum to 1. The roots, scaled to length 1, are for linear classifiers."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require(
            self.normalise != "sum" or "mirror" not in upstream,
            "mirror works on linear vectors. Set encoding.normalise to root, or mirror to false.",
        )
        counted = [name for name in _VOCABULARIES if name in upstream]
        if self.normalise != "sum":
            blocks = list(self.byte_blocks("words", upstream))
            if "pouches" in counted:
                blocks += self.byte_blocks("pouches", upstream, "pouches")
        else:
            grids = dict.fromkeys(self.layout)
            blocks = [Block(f"{n}_{g}", "floats", self.tags(g)) for n in counted for g in grids]
        windows = ("pouch_regions",) if "pouches" in counted else ()
        return Wiring(
            rule="encoding",
            needs=(*counted, *windows, *self.places, *masks(upstream)),
            tables=tuple(_VOCABULARIES[name] for name in counted),
            blocks=tuple(blocks),
        )

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.pyramid import SpatialPyramid

        layout, paired = SpatialPyramid(self.layout), bool(fitted["vocabulary"].notes["mirror"])
        sizes = {
            n: fitted[table].notes["size"] for n, table in _VOCABULARIES.items() if table in fitted
        }

        def transform(record: Record) -> Record:
            columns: Record = {}
            for name, size in sizes.items():
                regions = kept(record) if name == "words" else record["pouch_regions"]
                ids = record[name][regions] if name == "words" else record[name]
                slots = self.cells(layout, record, regions, len(ids)) * size + ids
                counts = np.bincount(slots, minlength=layout.cell_count * size).astype(np.float32)
                counts = counts.reshape(-1, size, 1)
                if self.normalise != "sum":
                    twice = self.normalise == "fourth-root"
                    columns |= power_normalised(name, layout, counts, paired, root_twice=twice)
                    continue
                for grid in layout.shapes:
                    columns[f"{name}_{grid}"] = layout.pool(grid, counts).ravel() / max(len(ids), 1)
            return columns

        return transform
