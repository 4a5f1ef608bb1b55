"""How jobs find an image's file by its hash. Where a file lies is part of no key."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pictolex.core.files import read_json
from pictolex.data.entry import Entry
from pictolex.data.hashes import read_verified
from pictolex.features.extractor import Picture


@dataclass(frozen=True)
class Shard:
    """Some images with neighbouring hashes. `contents` is a digest of those hashes."""

    contents: str
    files: dict[str, str] = field(compare=False)

    def read(self, image: str) -> bytes:
        """An image file's bytes."""
        return read_verified(self.files[image], image)

    def load(self, image: str) -> Picture:
        """An image, as stages take it."""
        return Picture(self.read(image), self.files[image])


@dataclass(frozen=True)
class Listing:
    """The file in which planning left all the study's entries and their hashes."""

    name: str = field(compare=False)

    def open(self, root: Path) -> "OpenListing":
        """The listing in a results folder. It is read when it is first needed."""
        return OpenListing(root / self.name)


class OpenListing:
    """A study's files."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def rows(self) -> tuple[list[Entry], list[str]]:
        """The entries, and the hash of each."""
        listed = read_json(self._path)
        return [Entry(*entry) for entry in listed["entries"]], listed["hashes"]

    @cached_property
    def _files(self) -> dict[str, str]:
        return {image: entry.file for entry, image in zip(*self.rows, strict=True)}

    def read(self, image: str) -> bytes:
        """An image file's bytes."""
        return read_verified(self._files[image], image)

    def load(self, image: str) -> Picture:
        """An image, as stages take it."""
        return Picture(self.read(image), self._files[image])
