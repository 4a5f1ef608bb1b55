"""Bags of words and of pouches."""

from functools import partial
from typing import Literal

import numpy as np

from pictolex.core.errors import require
from pictolex.core.records import Block, Fitted, Record
from pictolex.core.stage import Upstream, Wiring
from pictolex.encoding.pooled import Index, Normalisation, Pooled, Sums

_VOCABULARIES = {"words": "vocabulary", "pouches": "pouch_vocabulary"}


class Histogram(Pooled):
    """How often each word, and each pouch, occurs in each part of the image."""

    kind: Literal["histogram"] = "histogram"
    normalise: Normalisation = "sum"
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
            needs=(*counted, *windows, *self.region_columns(upstream)),
            tables=tuple(_VOCABULARIES[name] for name in counted),
            blocks=tuple(blocks),
        )

    def sums(self, fitted: Fitted) -> list[Sums]:
        paired = bool(fitted["vocabulary"].notes["mirror"])
        return [
            Sums(name, partial(_counts, name, size), self.normalise, paired=paired)
            for name, table in _VOCABULARIES.items()
            if table in fitted and (size := fitted[table].notes["size"])
        ]


def _counts(
    name: str, size: int, record: Record, items: Index, cells: np.ndarray, count: int
) -> np.ndarray:
    counts = np.bincount(cells * size + record[name][items], minlength=count * size)
    return counts.astype(np.float32).reshape(count, size, 1)
