"""What the encodings that pool over a spatial layout share: their blocks and normalisation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, StringConstraints

from pictolex.core.records import PLACES, Block, Record, relative_places
from pictolex.core.settings import Listed
from pictolex.core.stage import Encoding, Upstream

if TYPE_CHECKING:
    from pictolex.encoding.algorithms.pyramid import SpatialPyramid
    from pictolex.vocabulary.mirror import Mirror

WHOLE = "1x1"
GridName = Annotated[str, StringConstraints(pattern=r"^[1-8]x[1-8]$")]


class Pooled(Encoding):
    """An encoding with one block for each grid of its layout, or two with `mirror`."""

    layout: Annotated[tuple[GridName, ...], Listed] = Field(default=(WHOLE,), min_length=1)
    """The grids, as ROWSxCOLUMNS, whose parts are each encoded on their own."""

    @property
    def places(self) -> tuple[str, ...]:
        """The columns that the layout needs."""
        return () if self.layout == (WHOLE,) else PLACES

    def cells(
        self, layout: "SpatialPyramid", record: Record, regions: np.ndarray | slice, count: int
    ) -> np.ndarray:
        """The layout's cell for each of `count` regions."""
        if not self.places:
            return np.zeros(count, np.int32)
        return layout.cells(*relative_places(record, regions))

    def tags(self, grid: str) -> tuple[str, ...]:
        """Grids finer than 1x1 get the weight `layout`, if 1x1 is in the layout too."""
        return ("layout",) if grid != WHOLE and WHOLE in self.layout else ()

    def byte_blocks(self, name: str, upstream: Upstream, *more_tags: str) -> Iterator[Block]:
        """The blocks that `power_normalised` fills."""
        for grid in dict.fromkeys(self.layout):
            tags = (*self.tags(grid), *more_tags)
            if "mirror" in upstream:
                yield Block(f"{name}_{grid}_symmetric", "bytes", tags)
                yield Block(f"{name}_{grid}_asymmetric", "bytes", (*tags, "asymmetry"))
            else:
                yield Block(f"{name}_{grid}", "bytes", tags)


def power_normalised(
    name: str,
    layout: "SpatialPyramid",
    sums: np.ndarray,
    paired: bool,
    mirror: "Mirror | None" = None,
    per_word: bool = False,
    root_twice: bool = False,
) -> Record:
    """The columns for (cells, words, numbers) sums. Each grid's vector has length 1."""
    from pictolex.encoding.algorithms.normalise import mirror_parts, power_normalise, quantise

    columns = {}
    for grid in layout.shapes:
        pooled = layout.pool(grid, sums)
        if root_twice:
            np.sqrt(pooled, out=pooled)
        parts = pooled.reshape(-1, sums.shape[2] if per_word else sums[0].size)
        power_normalise(parts, len(parts) ** -0.5)
        vectors = {"": pooled}
        if paired:
            vectors = dict(
                zip(("_symmetric", "_asymmetric"), mirror_parts(pooled, mirror), strict=True)
            )
        for suffix, vector in vectors.items():
            block = f"{name}_{grid}{suffix}"
            columns[block], columns[f"{block}_step"] = quantise(vector.ravel())
    return columns
