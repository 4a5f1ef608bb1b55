"""Where a step's result lies: in Parquet files for jobs, and in memory for models."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pictolex.core.records import EVERY_IMAGE, Record, Span, Table


@dataclass(frozen=True)
class Output:
    """One job's file. `name` is its path in the results folder, `root`."""

    name: str
    root: Path

    @property
    def path(self) -> Path:
        """The whole path."""
        return self.root / self.name

    @property
    def rule(self) -> str:
        """The rule that writes it."""
        return self.name.split("/")[-2]

    def load(self, columns: Sequence[str] | None = None, span: Span = EVERY_IMAGE) -> Table:
        """The table, or some of its columns and images."""
        from pictolex import parquet

        return parquet.read_table(self.path, columns, span)

    def notes(self) -> dict[str, Any]:
        """The table's notes, without its rows."""
        from pictolex import parquet

        return parquet.read_notes(self.path)


@dataclass(frozen=True)
class Shards:
    """Files with a row for each image.

    A layer's files hold its images in the order of their hashes, and are listed by the lowest hash
    that each may hold. There are several layers where each split adds some images.
    """

    layers: tuple[dict[str, Output], ...]

    @property
    def parts(self) -> list[Output]:
        """All the files."""
        return [part for layer in self.layers for part in layer.values()]

    def within(self, span: Span) -> "Shards":
        """Only the files that may hold images of a span."""

        def some(layer: dict[str, Output]) -> dict[str, Output]:
            lows = list(layer)
            first = max(bisect_right(lows, span.low) - 1, 0)
            return {low: layer[low] for low in lows[first : bisect_left(lows, span.high)]}

        return Shards(tuple(map(some, self.layers)))

    def images(self, span: Span) -> list[str]:
        """The hashes that have a row, in order."""
        tables = (part.load(["sha256"], span) for part in self.parts)
        return sorted(image for table in tables for image in table.columns["sha256"])

    def records(self, images: Sequence[str], columns: Collection[str]) -> Iterator[Record]:
        """Some columns of some images, which must be in order too."""
        from pictolex import parquet

        paths = [[part.path for part in layer.values()] for layer in self.layers]
        return parquet.read_records(paths, images, columns)


@dataclass(frozen=True)
class TableInMemory:
    """The counterpart of `Output`."""

    table: Table

    def load(self) -> Table:
        """The table."""
        return self.table


@dataclass(frozen=True, eq=False)
class RecordsInMemory:
    """The counterpart of `Shards`."""

    by_hash: Mapping[str, Record]

    def records(self, images: Sequence[str], columns: Collection[str]) -> Iterator[Record]:
        """Some columns of some images."""
        return ({name: self.by_hash[image][name] for name in columns} for image in images)


StoredTable = Output | TableInMemory
StoredRecords = Shards | RecordsInMemory


def loaded(tables: Mapping[str, StoredTable]) -> dict[str, Table]:
    """The tables themselves."""
    return {name: table.load() for name, table in tables.items()}
