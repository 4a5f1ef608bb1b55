"""A labelled image file, and the forms that its names take."""

import unicodedata
from typing import NamedTuple


class Entry(NamedTuple):
    """One image of a data set."""

    path: str  # As shown: relative to the folder with "/", or as the table gave it.
    file: str  # Absolute, for opening. Unlike the other fields, it may not be valid UTF-8.
    label: str
    split: str = ""  # "train" or "test" in a ready-made split.
    group: str = ""
    mask: str = ""  # The absolute file of its segmentation mask, if it has one.


class Found(NamedTuple):
    """A data set's images, and lines for the screen on how they were found."""

    entries: list[Entry]
    remarks: list[str]
    has_keywords: bool = False
    """Whether each label is a set of keywords, as `data.keywords` spells it."""


def folder_of(path: str) -> str:
    """The folder of a path that is spelt with "/"."""
    return path.rpartition("/")[0] or "."


def printable(name: str) -> str:
    r"""A file's name with any bytes that are not UTF-8 spelt out, as in caf\xe9."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def canonical(name: str) -> str:
    """One spelling for an accented name, which macOS and other systems encode differently."""
    return unicodedata.normalize("NFC", name)
