"""Where a step's result lies: in Parquet files for jobs, and in memory for models."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pictolex.core.records import Record, Table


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

    def load(self, columns: Sequence[str] | None = None) -> Table:
        """The table, or some of its columns."""
        from pictolex import parquet

        return parquet.read_table(self.path, columns)

    def notes(self) -> dict[str, Any]:
        """The table's notes, without its rows."""
        from pictolex import parquet

        return parquet.read_notes(self.path)


@dataclass(frozen=True)
class Shards:
    """Files with a row for each image, in the order of the images' hashes."""

    parts: tuple[Output, ...]

    def records(self, images: Sequence[str], columns: Collection[str]) -> Iterator[Record]:
        """Some columns of some images, which must be in that order too."""
        from pictolex import parquet

        return parquet.read_records([part.path for part in self.parts], images, columns)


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
