"""How jobs find an image by its hash. Where a file lies is part of no key."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.files import replacing
from pictolex.data.entry import Entry
from pictolex.data.hashes import read_verified
from pictolex.features.extractor import Picture

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE entries (path, file, label, split, "group", mask, sha256);
CREATE TABLE examined (low PRIMARY KEY, output);
"""


@dataclass(frozen=True)
class Listing:
    """The database in which planning left some entries and their hashes.

    A job looks up only the images that it needs, however many the study has.
    """

    name: str = field(compare=False)

    def write(
        self, root: Path, rows: Iterable[tuple[Entry, str]], examined: Mapping[str, str]
    ) -> None:
        """`examined` names the outputs of that rule, by the lowest hash that each may hold."""
        # A file's name need not be valid text.
        cells = (
            (e.path, os.fsencode(e.file), e.label, e.split, e.group, os.fsencode(e.mask), image)
            for e, image in rows
        )
        try:
            with (
                replacing(root / self.name) as temporary,
                closing(sqlite3.connect(f"{temporary.as_uri()}?nolock=1", uri=True)) as database,
            ):
                database.executescript(_TABLES)
                database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", cells)
                database.executemany("INSERT INTO examined VALUES (?, ?)", examined.items())
                database.execute("CREATE INDEX by_hash ON entries (sha256)")
                database.commit()
        except sqlite3.OperationalError as error:
            raise InputError(
                f"Cannot write {root / self.name}: {error}. Check the free space and permissions."
            ) from None

    def open(self, root: Path) -> "OpenListing":
        """The listing in a results folder. It is read when it is first needed."""
        return OpenListing(root.absolute(), self.name)


@dataclass(frozen=True)
class Shard:
    """Some images with neighbouring hashes. `contents` is a digest of those hashes."""

    contents: str
    images: list[str] = field(compare=False)
    listing: Listing = field(compare=False)


class OpenListing:
    """A study's files, for several threads at once."""

    def __init__(self, root: Path, name: str) -> None:
        self._root, self._name, self._lock = root, name, Lock()
        self._examined = lru_cache(64)(self._open_examined)

    def rows(self) -> tuple[list[Entry], list[str]]:
        """The entries, and the hash of each."""
        entries, hashes, shared = [], [], cache(str)
        for *cells, image in self._database.execute("SELECT * FROM entries ORDER BY rowid"):
            entries.append(_entry(cells, shared))
            hashes.append(image)
        return entries, hashes

    def entries(self, image: str) -> list[Entry]:
        """The files with one hash."""
        return [_entry(row[:-1]) for row in self._ask("* FROM entries WHERE sha256 = ?", image)]

    def read(self, image: str) -> bytes:
        """An image file's bytes."""
        return read_verified(self.entries(image)[-1].file, image)

    def load(self, image: str) -> Picture:
        """An image, as stages take it. It is not decoded again if `examine` kept its pixels."""
        file = self.entries(image)[-1].file
        outputs = self._ask("output FROM examined WHERE low <= ? ORDER BY low DESC LIMIT 1", image)
        examined = self._examined(*outputs[0]) if outputs else None
        if examined is None or image not in examined.notes["kept"]:
            return Picture(read_verified(file, image), file)
        return KeptPicture(file, image, partial(examined.read, examined.notes["kept"][image]))

    def _open_examined(self, output: str) -> Any:
        from pictolex.parquet import RowGroups

        # Features do not wait for `examine`, so that a cluster can run both at once.
        return RowGroups(self._root / output) if (self._root / output).exists() else None

    def _ask(self, query: str, value: str) -> list[Any]:
        with self._lock:
            return self._database.execute(f"SELECT {query}", [value]).fetchall()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # An immutable database needs no locks, which a cluster's file system may lack.
        address = f"{(self._root / self._name).as_uri()}?immutable=1"
        return sqlite3.connect(address, uri=True, check_same_thread=False)


class KeptPicture(Picture):
    """A large image, whose small versions `examine` kept. Any other is decoded from its file."""

    def __init__(self, file: str, image: str, kept: Callable[[list[str]], dict[str, Any]]) -> None:
        from pictolex.data.copies import SMALL_SIDE
        from pictolex.data.read import read_image

        def read(*, max_side: int | None = None, colour: bool = False, **more: Any) -> np.ndarray:
            if max_side == SMALL_SIDE and not any(more.values()):
                with suppress(FileNotFoundError):  # As while --forceall makes it again.
                    return _small(kept, colour)
            return read_image(read_verified(file, image), max_side=max_side, colour=colour, **more)

        super().__init__(file)
        self.read, self._sha256 = cache(read), image

    @property
    def sha256(self) -> str:
        return self._sha256


def _small(kept: Callable[[list[str]], dict[str, Any]], colour: bool) -> np.ndarray:
    cells = kept(["small_shape", "small_grey", *["small_colour"] * colour])
    grey = cells["small_grey"][0].reshape(cells["small_shape"][0])
    if not colour:
        return grey.copy()
    rgb = cells["small_colour"][0]
    return rgb.reshape(*grey.shape, 3).copy() if rgb.size else np.dstack([grey] * 3)


def _entry(cells: Any, shared: Callable[[str], str] = str) -> Entry:
    """`shared` may give one object for equal texts, which saves memory."""
    path, file, *texts, mask = cells
    label, split, group = map(shared, texts)
    return Entry(path, os.fsdecode(file), label, split, group, os.fsdecode(mask))
