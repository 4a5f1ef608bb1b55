"""What the encodings that pool over a spatial layout share: sums, their blocks, and attribution.

Each region adds some numbers to the sums S of its words, in its cell of the layout. A block is the
sums of one grid, normalised to φ(S). A score is Σ f φ, with the classifier's factors f. So a region
that added s to a sum S has earned the share f φ s / S (layer-wise relevance: Bach et al. 2015).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, StringConstraints

from pictolex.compute.threads import spans
from pictolex.core.records import PLACES, Block, Fitted, Record, Transform, kept, relative_places
from pictolex.core.settings import Listed
from pictolex.core.stage import Attribute, Encoding, FactorsByName, Upstream, masks, turns

if TYPE_CHECKING:
    from pictolex.encoding.algorithms.pyramid import SpatialPyramid
    from pictolex.vocabulary.mirror import Mirror

WHOLE = "1x1"
GridName = Annotated[str, StringConstraints(pattern=r"^[1-8]x[1-8]$")]
Index = np.ndarray | slice
Normalisation = Literal["sum", "root", "fourth-root"]
_MIRROR_PARTS = ("_symmetric", "_asymmetric")
_NUMBERS_AT_ONCE = 2**22
_CANCELLED = 0.1  # A sum this far below its word's typical one is mostly terms that cancel.


@dataclass(frozen=True)
class Sums:
    """One kind of sum, over an image's words or its pouches, and how it is normalised."""

    name: str
    add: Callable[[Record, Index, np.ndarray, int], np.ndarray]
    """From a record, some of its items, their cells and the number of cells, to (cells, words,
    numbers) sums."""
    normalise: Normalisation = "root"
    per_word: bool = False
    paired: bool = False
    """Whether words come in mirrored pairs."""
    mirror: "Mirror | None" = None
    """What a flip does to one word's numbers, if it has several."""

    def items(self, record: Record) -> tuple[Index, Index]:
        """What is summed, and the region that each item is at."""
        if self.name == "pouches":
            return slice(None), record["pouch_regions"]
        return kept(record), kept(record)

    def normalised(self, pooled: np.ndarray, items: int) -> np.ndarray:
        """One grid's (rows, columns, words, numbers) sums of so many items. It overwrites them."""
        from pictolex.encoding.algorithms.normalise import power_normalise

        if self.normalise == "sum":
            return pooled / max(items, 1)
        if self.normalise == "fourth-root":
            np.sqrt(pooled, out=pooled)
        parts = pooled.reshape(-1, pooled.shape[3] if self.per_word else pooled[0, 0].size)
        power_normalise(parts, len(parts) ** -0.5)
        return pooled

    def columns(self, grid: str, vector: np.ndarray) -> Record:
        """The columns that hold one grid's normalised sums."""
        from pictolex.encoding.algorithms.normalise import mirror_parts, quantise

        if self.normalise == "sum":
            return {f"{self.name}_{grid}": vector.ravel()}
        parts = mirror_parts(vector, self.mirror) if self.paired else (vector,)
        columns = {}
        for block, part in zip(self._blocks(grid), parts, strict=True):
            columns[block], columns[f"{block}_step"] = quantise(part.ravel())
        return columns

    def factors(
        self, grid: str, pooled: np.ndarray, items: int, of_blocks: FactorsByName
    ) -> np.ndarray | None:
        """(classes, *pooled.shape): what each unit that is added to a sum adds to the scores."""
        from pictolex.encoding.algorithms.normalise import from_mirror_parts

        parts = list(map(of_blocks, self._blocks(grid)))
        if not (used := [part for part in parts if part is not None]):
            return None
        factors = used[0]
        if self.paired:
            symmetric, asymmetric = (0 * factors if own is None else own for own in parts)
            factors = from_mirror_parts(symmetric, asymmetric, pooled.shape, self.mirror)
        sizes = np.abs(pooled)
        sizes = np.maximum(sizes, _CANCELLED * sizes.mean(3, keepdims=True) + np.float32(1e-20))
        ratios = np.abs(self.normalised(pooled.copy(), items)) / sizes
        return factors.reshape(-1, *pooled.shape) * ratios

    def _blocks(self, grid: str) -> list[str]:
        return [f"{self.name}_{grid}{part}" for part in (_MIRROR_PARTS if self.paired else ("",))]


class Pooled(Encoding):
    """An encoding with one block for each grid of its layout, or two with `mirror`."""

    layout: Annotated[tuple[GridName, ...], Listed] = Field(default=(WHOLE,), min_length=1)
    """The grids, as ROWSxCOLUMNS, whose parts are each encoded on their own."""

    def sums(self, fitted: Fitted) -> Sequence[Sums]:
        """What is pooled."""
        raise NotImplementedError

    def region_columns(self, upstream: Upstream) -> tuple[str, ...]:
        """The columns that say which regions count, and in which cells."""
        places = () if self.layout == (WHOLE,) else (*PLACES, *turns(upstream))
        return (*places, *masks(upstream))

    def tags(self, grid: str) -> tuple[str, ...]:
        """Grids finer than 1x1 get the weight `layout`, if 1x1 is in the layout too."""
        return ("layout",) if grid != WHOLE and WHOLE in self.layout else ()

    def byte_blocks(self, name: str, upstream: Upstream, *more_tags: str) -> Iterator[Block]:
        """The blocks of power-normalised sums."""
        for grid in dict.fromkeys(self.layout):
            tags = (*self.tags(grid), *more_tags)
            if "mirror" in upstream:
                yield Block(f"{name}_{grid}{_MIRROR_PARTS[0]}", "bytes", tags)
                yield Block(f"{name}_{grid}{_MIRROR_PARTS[1]}", "bytes", (*tags, "asymmetry"))
            else:
                yield Block(f"{name}_{grid}", "bytes", tags)

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.pyramid import SpatialPyramid

        layout, kinds = SpatialPyramid(self.layout), self.sums(fitted)

        def transform(record: Record) -> Record:
            columns: Record = {}
            for kind in kinds:
                items, regions = kind.items(record)
                cells = self._cells(layout, record, regions)
                sums = kind.add(record, items, cells, layout.cell_count)
                for grid in layout.shapes:
                    vector = kind.normalised(layout.pool(grid, sums), len(cells))
                    columns |= kind.columns(grid, vector)
            return columns

        return transform

    def attribution(self, fitted: Fitted) -> Attribute:
        from pictolex.encoding.algorithms.pyramid import SpatialPyramid

        layout, kinds = SpatialPyramid(self.layout), self.sums(fitted)

        def attribute(
            record: Record, factors: FactorsByName, bins: np.ndarray
        ) -> np.ndarray | None:
            found = [self._shares(kind, layout, record, factors, bins) for kind in kinds]
            used = [shares for shares in found if shares is not None]
            return np.sum(used, axis=0) if used else None

        return attribute

    def _shares(
        self,
        kind: Sums,
        layout: "SpatialPyramid",
        record: Record,
        of_blocks: FactorsByName,
        bins: np.ndarray,
    ) -> np.ndarray | None:
        """Each bin's items are summed as a cell's are, which is far quicker than one by one."""
        items, regions = kind.items(record)
        cells = self._cells(layout, record, regions)
        sums = kind.add(record, items, cells, layout.cell_count)
        by_grid = {
            grid: own
            for grid in layout.shapes
            if (own := kind.factors(grid, layout.pool(grid, sums), len(cells), of_blocks))
            is not None
        }
        if not by_grid:
            return None
        numbers = np.arange(len(cells)) if isinstance(items, slice) else np.flatnonzero(items)
        classes = len(next(iter(by_grid.values())))
        shares = np.zeros((bins.max(initial=-1) + 1, classes), np.float32)
        at_once = max(1, _NUMBERS_AT_ONCE // sums[0].size)
        for cell in np.unique(cells).tolist():
            factors = sum(own[:, *layout.part(grid, cell)] for grid, own in by_grid.items())
            inside = np.flatnonzero(cells == cell)
            present, slots = np.unique(bins[regions][inside], return_inverse=True)
            for span in spans(len(present), at_once):
                chosen, count = (span.start <= slots) & (slots < span.stop), span.stop - span.start
                own_slots = (slots[chosen] - span.start).astype(np.int32)
                added = kind.add(record, numbers[inside[chosen]], own_slots, count)
                shares[present[span]] += (
                    added.reshape(count, -1) @ np.reshape(factors, (classes, -1)).T
                )
        return shares

    def _cells(self, layout: "SpatialPyramid", record: Record, regions: Index) -> np.ndarray:
        """The layout's cell for each of some regions."""
        if self.layout != (WHOLE,):
            return layout.cells(*relative_places(record, regions))
        count = len(record["words" if "words" in record else "descriptors"])
        return np.zeros(count, np.int32)[regions]
