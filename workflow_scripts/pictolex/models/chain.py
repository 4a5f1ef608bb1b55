"""Stages linked into a chain, and how to read any of its columns.

A chain leads from an image to its encoding. A column is read from storage if its stage has stored
it, and is otherwise computed on the spot from what that stage needs.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pictolex.core.records import Block, Record, Transform
from pictolex.core.stage import Stage, Wiring
from pictolex.features.extractor import Extractor, Picture
from pictolex.models.stored import StoredRecords, StoredTable, loaded

Load = Callable[[str], Picture]
"""Gives an image by its hash."""
Read = Callable[[Sequence[str]], Iterator[Record]]
"""Gives a record for each of some hashes, in turn."""


class Link(NamedTuple):
    """A stage that is switched on, and how it connects."""

    stage: Stage
    wiring: Wiring

    @property
    def gives(self) -> tuple[str, ...]:
        """All of the stage's columns."""
        return self.wiring.gives + tuple(c for block in self.wiring.blocks for c in block.columns)


def connect(stages: Iterable[Stage]) -> tuple[Link, ...]:
    """Wire each stage to those before it. Raises where a combination makes no sense."""
    links: list[Link] = []
    upstream: frozenset[str] = frozenset()
    for stage in stages:
        if wiring := stage.wiring(upstream):
            links.append(Link(stage, wiring))
            upstream |= {*links[-1].gives, wiring.fit_rule, *wiring.facts}
    return tuple(reversed(list(_used(links))))


def _used(links: Sequence[Link]) -> Iterator[Link]:
    """From last to first, the links that the encoding depends on. An embedding needs no words."""
    wanted = set(links[-1].gives)
    for link in reversed(links):
        if not wanted.isdisjoint((*link.gives, link.wiring.fit_rule)):
            own = link.wiring
            wanted |= {*own.needs, *own.tables, *own.fit_needs, *own.fit_tables}
            yield link


class Computed(NamedTuple):
    """A stage that a reader runs, with just the columns and tables that it declared."""

    stage: Stage
    needs: tuple[str, ...]
    tables: dict[str, StoredTable]


@dataclass(frozen=True)
class Reader:
    """How to get some columns: what to read from storage, and then which stages to run."""

    columns: tuple[str, ...]
    stored: tuple[tuple[StoredRecords, tuple[str, ...]], ...]
    computed: tuple[Computed, ...]

    @property
    def needs_image(self) -> bool:
        """Whether it works from pixels."""
        return any("image" in own.needs for own in self.computed)

    def transform(self) -> Transform:
        """The function from the stored columns, or from `image`, to the wanted ones."""
        steps = [(own.stage.prepare(loaded(own.tables)), own.needs) for own in self.computed]

        def transform(record: Record) -> Record:
            for step, needs in steps:
                record = record | step({name: record[name] for name in needs})
            return {name: record[name] for name in self.columns}

        return transform

    def open(self, load: Load) -> Read:
        """The function that gives `sha256` and the wanted columns of any images."""
        from pictolex.compute.threads import map_in_batches

        transform = self.transform()

        def finish(parts: tuple) -> Record:
            record: Record = {"image": load(parts[0])} if self.needs_image else {}
            for part in parts[1:]:
                record |= part
            return {"sha256": parts[0]} | transform(record)

        def read(images: Sequence[str]) -> Iterator[Record]:
            streams = (store.records(images, names) for store, names in self.stored)
            rows = zip(images, *streams, strict=True)
            if not self.computed:
                return map(finish, rows)
            return map_in_batches(finish, rows, 4 if self.needs_image else 32)

        return read


@dataclass
class Chain:
    """Linked stages, with the columns and tables that exist so far, each by its rule."""

    links: tuple[Link, ...]
    tables: dict[str, StoredTable] = field(default_factory=dict)
    stores: dict[str, StoredRecords] = field(default_factory=dict)

    @property
    def extractor(self) -> Extractor:
        """The stage that reads the image."""
        return next(link.stage for link in self.links if isinstance(link.stage, Extractor))

    def reader(self, columns: Iterable[str] | None = None, end: int | None = None) -> Reader:
        """How to get some columns, by default the encoding, from the links before `end`."""
        names = self.links[-1].gives if columns is None else tuple(columns)
        wanted, stored, computed = set(names), [], []
        for link in reversed(self.links[:end]):
            if given := wanted & set(link.gives):
                wanted -= given
                stage, wiring = link
                if wiring.rule in self.stores:
                    stored.append((self.stores[wiring.rule], tuple(sorted(given))))
                else:
                    wanted |= set(wiring.needs)
                    computed.append(Computed(stage, wiring.needs, self.select(wiring.tables)))
        return Reader(names, tuple(stored), tuple(reversed(computed)))

    def select(self, names: Iterable[str]) -> dict[str, StoredTable]:
        """Some of the tables."""
        return {name: self.tables[name] for name in names}


def prefix(branch: str) -> str:
    """What a branch's columns and tables start with. The main branch has no name."""
    return f"{branch}/" if branch else ""


def table_name(rule: str, branch: str) -> str:
    """The readable name of a branch's file."""
    return f"{rule}-{branch}" if branch else rule


def joined(by_branch: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Every branch's columns or tables in one map, under prefixed names."""
    return {prefix(b) + name: value for b, own in by_branch.items() for name, value in own.items()}


def blocks_of(chains: Mapping[str, Chain]) -> tuple[Block, ...]:
    """Every branch's blocks. Those of a joined branch carry its name as a tag."""
    return tuple(
        block._replace(name=prefix(name) + block.name, tags=block.tags + (name,) * bool(name))
        for name, chain in chains.items()
        for block in chain.links[-1].wiring.blocks
    )


@dataclass(frozen=True)
class Encodings:
    """How to read the encodings of all a method's branches, as one record for each image."""

    readers: dict[str, Reader]
    blocks: tuple[Block, ...]

    @property
    def needs_image(self) -> bool:
        """As `Reader.needs_image`."""
        return any(reader.needs_image for reader in self.readers.values())

    @classmethod
    def of(cls, chains: Mapping[str, Chain]) -> "Encodings":
        """From each branch's chain."""
        return cls({name: chain.reader() for name, chain in chains.items()}, blocks_of(chains))

    def transform(self) -> Transform:
        """As `Reader.transform`."""
        encoders = {name: reader.transform() for name, reader in self.readers.items()}
        return lambda record: joined({name: encode(record) for name, encode in encoders.items()})

    def open(self, load: Load) -> Read:
        """As `Reader.open`."""
        reads = [reader.open(load) for reader in self.readers.values()]

        def read(images: Sequence[str]) -> Iterator[Record]:
            for records in zip(*(own(images) for own in reads), strict=True):
                yield joined(dict(zip(self.readers, records, strict=True)))

        return read
