"""The data that stages pass on: a record for each image, and a table for each fitted stage."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

Record = dict[str, Any]
"""One image's columns, by name."""
Transform = Callable[[Record], Record]
"""A function from some of an image's columns to new ones."""
Columns = dict[str, np.ndarray]
"""Several images' columns, with one row for each image."""

PLACES = ("x", "y", "width", "height")
"""The columns that say where an image's regions lie.

With `rotate` there is also `turns`: the quarter turns, anticlockwise, of the view that a region is
of. `x` and `y` are then places in that view, and `width` and `height` those of the upright one.
"""
MASKS = ("distinct", "telling")
"""The filters' columns, which are false for a region that is dropped."""
_VIEW_SPACING = 2.0**16  # Pixels: more than any described image has.


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and notes that JSON can hold. Stored as one Parquet file."""

    columns: dict[str, Any]
    notes: dict[str, Any] = field(default_factory=dict)


Fitted = Mapping[str, Table]
"""Fitted tables, by the rule that wrote them."""


class Span(NamedTuple):
    """The images whose hashes are at least `low` and less than `high`, compared as text."""

    low: str
    high: str


EVERY_IMAGE = Span("", "g")


class Block(NamedTuple):
    """One part of an encoding, which a classifier joins with the others or leaves out."""

    name: str
    form: Literal["floats", "bytes", "sparse", "sentences", "grid"]
    tags: tuple[str, ...] = ()
    """What the block adds, such as `layout`. The classifier chooses one weight for each tag."""

    @property
    def branch(self) -> str:
        """The prefix of the block's branch, such as `colour/`. The main branch has none."""
        return self.name[: self.name.rfind("/") + 1]

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold the block."""
        suffixes = {
            "bytes": ("", "_step"),
            "sparse": ("", "_words", "_length"),
            "grid": ("", "_step", "_shape"),
        }
        return tuple(self.name + suffix for suffix in suffixes.get(self.form, ("",)))


def is_blank(record: Record, blocks: Sequence[Block]) -> bool:
    """Whether the image gave no features, so that its prediction is only a default."""
    return not any(
        any(map(len, record[block.name])) if block.form == "sentences" else record[block.name].any()
        for block in blocks
    )


def kept(record: Record) -> np.ndarray | slice:
    """An index for the regions that every filter kept."""
    present = [record[mask] for mask in MASKS if mask in record]
    return np.logical_and.reduce(present) if present else slice(None)


def relative_places(record: Record, regions: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
    """Where some regions lie, as shares of the width and height of their views."""
    width, height = record["width"], record["height"]
    if "turns" in record:
        is_sideways, sides = record["turns"][regions] % 2, np.array([width, height], np.float32)
        width, height = sides[is_sideways], sides[1 - is_sideways]
    return record["x"][regions] / width, record["y"][regions] / height


def places_apart(record: Record) -> np.ndarray:
    """The regions' (n, 2) centres, with views side by side so that no two of them are near."""
    xy = np.column_stack([record["x"], record["y"]])
    if "turns" in record:
        return xy + record["turns"][:, None] * [_VIEW_SPACING, 0.0]
    return xy


def sum_by_bin(shares: np.ndarray, bins: np.ndarray, regions: np.ndarray | slice) -> np.ndarray:
    """Some regions' (n, classes) shares as (bins, classes) sums. `bins` has every region's."""
    sums = np.zeros((bins.max(initial=-1) + 1, shares.shape[1]), np.float32)
    np.add.at(sums, bins[regions], shares)
    return sums
