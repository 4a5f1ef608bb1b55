"""A labelled image file, and the forms that its names take."""

import unicodedata
from typing import NamedTuple

# The names of a ready-made split's folders, or the values of a table's `split` column.
SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}


class Entry(NamedTuple):
    """One image of a data set."""

    path: str  # As shown: relative to the folder with "/", or as the table gave it.
    file: str  # Absolute, for opening. Unlike the other fields, it may not be valid UTF-8.
    label: str
    split: str = ""  # "train" or "test" in a ready-made split.
    group: str = ""


def printable(name: str) -> str:
    r"""A file's name with any bytes that are not UTF-8 spelt out, as in caf\xe9."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def canonical(name: str) -> str:
    """One spelling for an accented name, which macOS and other systems encode differently."""
    return unicodedata.normalize("NFC", name)
