"""Stages linked into a chain, and the one driver that runs them.

A chain leads from an image to its encoding. A column is read from the store of the stage that gives
it, if that has one, and is otherwise computed on the spot from what the stage needs. Jobs have
Parquet files as stores, the estimator has memory, and a saved model has none.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.stage import Block, Fitted, Record, Stage, Table, Transform, Wiring

Store = Callable[[Sequence[str], Collection[str]], Iterator[Record]]
"""Gives some columns of some images, in the order asked for."""


class Link(NamedTuple):
    """A stage that is switched on, and how it connects."""

    stage: Stage
    wiring: Wiring

    @property
    def gives(self) -> tuple[str, ...]:
        """All of the stage's columns."""
        return self.wiring.gives + tuple(c for block in self.wiring.blocks for c in block.columns)


def connect(stages: Iterable[Stage]) -> list[Link]:
    """Wire each stage to those before it. Raises where a combination makes no sense."""
    links: list[Link] = []
    upstream: frozenset[str] = frozenset()
    for stage in stages:
        if wiring := stage.wiring(upstream):
            links.append(Link(stage, wiring))
            upstream |= {*links[-1].gives, wiring.fit_rule, *wiring.facts}
    return links


class Route(NamedTuple):
    """How to get some columns: what to read from which link's store, then which links to run."""

    reads: dict[int, set[str]]
    runs: list[int]
    needs_image: bool


def route(links: Sequence[Link], columns: Iterable[str], stored: Collection[int]) -> Route:
    """Trace columns back from the end of a chain, as far as stores or the image itself."""
    wanted, reads, runs = set(columns), {}, []
    for index in reversed(range(len(links))):
        if given := wanted & set(links[index].gives):
            wanted -= given
            if index in stored:
                reads[index] = given
            else:
                wanted |= set(links[index].wiring.needs)
                runs.append(index)
    return Route(reads, runs[::-1], "image" in wanted)


def storable(links: Sequence[Link]) -> list[int]:
    """The links whose columns are kept. With streamed features, that is the encoding alone."""
    streamed = links[0].stage.streamed  # type: ignore[attr-defined]
    return [
        i for i, (_, wiring) in enumerate(links) if wiring.rule and (wiring.blocks or not streamed)
    ]


@dataclass
class Driver:
    """A chain with its fitted tables, its stores, and a way to get an image by its hash."""

    links: Sequence[Link]
    fitted: Fitted
    load: Callable[[str], Any] = str
    stores: Mapping[int, Store] = field(default_factory=dict)

    def tables(self, names: Iterable[str]) -> dict[str, Table]:
        """Just the tables that a stage declared, so that it cannot lean on others."""
        return {name: self.fitted[name] for name in names}

    def transform(self, runs: Iterable[int]) -> Transform:
        """The function that adds some links' columns to a record."""
        steps = [
            (stage.prepare(self.tables(wiring.tables)), wiring.needs)
            for stage, wiring in (self.links[index] for index in runs)
        ]

        def transform(record: Record) -> Record:
            for step, needs in steps:
                record = record | step({name: record[name] for name in needs})
            return record

        return transform

    def from_image(self, columns: Iterable[str]) -> Transform:
        """The function that computes columns from a record with only `image`."""
        return self.transform(route(self.links, columns, ()).runs)

    def read(self, images: Sequence[str], columns: Sequence[str]) -> Iterator[Record]:
        """`sha256` and some columns, for each image in turn."""
        from pictolex.compute.threads import batches, in_parallel

        reads, runs, needs_image = route(self.links, columns, self.stores)
        transform = self.transform(runs)

        def finish(parts: tuple) -> Record:
            record = {"image": self.load(parts[0])} if needs_image else {}
            for part in parts[1:]:
                record |= part
            record = transform(record)
            return {"sha256": parts[0]} | {name: record[name] for name in columns}

        stored = (self.stores[index](images, names) for index, names in reads.items())
        rows = zip(images, *stored, strict=True)
        if not runs:
            return map(finish, rows)
        # Handing over to a thread costs as much as a quick stage, so those go in batches.
        work = batches(rows, 4 if needs_image else 32)
        return (r for done in in_parallel(lambda some: list(map(finish, some)), work) for r in done)


def prefix(branch: str) -> str:
    """What a branch's columns and tables start with. The main branch has no name."""
    return f"{branch}/" if branch else ""


def table_name(rule: str, branch: str) -> str:
    """The readable name of a branch's file."""
    return f"{rule}-{branch}" if branch else rule


def blocks_of(chains: Mapping[str, Sequence[Link]]) -> list[Block]:
    """Every branch's blocks. Those of a joined branch carry its name as a tag."""
    return [
        block._replace(name=prefix(name) + block.name, tags=block.tags + (name,) * bool(name))
        for name, links in chains.items()
        for block in links[-1].wiring.blocks
    ]


def joined(encodings: Mapping[str, Record]) -> Record:
    """One record from each branch's."""
    return {
        prefix(branch) + name: v for branch, own in encodings.items() for name, v in own.items()
    }


def read_encodings(drivers: Mapping[str, Driver], images: Sequence[str]) -> Iterator[Record]:
    """The columns of `blocks_of`, for each image in turn."""
    streams = [driver.read(images, driver.links[-1].gives) for driver in drivers.values()]
    for records in zip(*streams, strict=True):
        yield joined(dict(zip(drivers, records, strict=True)))


def verdicts(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's winner, the first if several tie, and its margin over the runner-up."""
    top_two = np.partition(scores, -2, axis=1)[:, -2:]
    return scores.argmax(1), (top_two[:, 1] - top_two[:, 0]).astype(np.float64)


def is_blank(record: Record, blocks: Sequence[Block]) -> bool:
    """Whether the image gave nothing to go on, so that its prediction is only a default."""
    return not any(
        any(map(len, record[block.name])) if block.form == "sentences" else record[block.name].any()
        for block in blocks
    )
