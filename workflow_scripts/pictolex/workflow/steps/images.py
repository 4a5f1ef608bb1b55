"""What decoding reveals about the images."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.records import Columns, Record, Table
from pictolex.data.limits import UnreadableImage
from pictolex.models.stored import Output
from pictolex.workflow.jobs import Step
from pictolex.workflow.sources import Listing, OpenListing, Shard

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class Examine(Step):
    """Each image's size, pixel hash and thumbnail, or why it cannot be read.

    A large image also keeps its small versions, so that no later step need decode it. Each such
    image has a row group to itself, and the notes say which.
    """

    shard: Shard
    decodes = True

    def run(self, context: "Context") -> None:
        from pictolex import parquet
        from pictolex.compute.threads import map_in_batches

        files, images = self.shard.listing.open(context.root), self.shard.images
        kept: dict[str, int] = {}

        def parts() -> Iterator[dict[str, Any]]:
            rows = map_in_batches(lambda image: _examine(image, files), images, 8)
            runs = groupby(context.progress(rows, len(images)), _own_group)
            groups = (part for _, run in runs for part in parquet.in_groups(run))
            for number, part in enumerate(groups):
                if len(part["small_grey"][0]):
                    kept[part["sha256"][0]] = number
                yield part

        context.write_parts(parts(), lambda: {"kept": kept})


def _examine(image: str, files: OpenListing) -> Record:
    from pictolex.data.copies import Decoded, Examined

    grey = colour = np.zeros((0, 0), np.uint8)
    try:
        decoded = Decoded(files.read(image))
        problem, found = "", decoded.examined()
        if decoded.is_large:
            grey = np.asarray(decoded.grey())
            colour = colour if decoded.colour.mode == "L" else np.asarray(decoded.colour)
    except UnreadableImage as error:
        problem, found = str(error), Examined(0, 0, "", False, b"")
    small = {"small_grey": grey.ravel(), "small_colour": colour.ravel()}
    row = {"sha256": image, "problem": problem, **found._asdict(), **small}
    return row | {"small_shape": np.array(grey.shape, np.int32)}


def _own_group(row: Record) -> str:
    return row["sha256"] if len(row["small_grey"]) else ""


@dataclass(frozen=True)
class Catalogue(Step):
    """The table of all images: unreadable ones, copies and groups."""

    examined: tuple[Output, ...]
    identity: str
    """A digest of the images' contents, names and labels."""
    listing: Listing
    near_copies: bool
    has_keywords: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return {"near_copies": self.near_copies}

    @property
    def decodes(self) -> bool:
        return self.near_copies

    def run(self, context: "Context") -> None:
        from pictolex.data.catalogue import build_catalogue
        from pictolex.data.copies import Examined

        names = ["sha256", "problem", *Examined._fields]
        tables = (shard.load(names).columns.values() for shard in self.examined)
        rows = (row for table in tables for row in zip(*table, strict=True))

        @lru_cache(1)  # Copies of a file follow one another.
        def examined(image: str) -> Examined | str:
            _, problem, *found = next(row for row in rows if row[0] == image)
            return problem or Examined(*found)

        files = self.listing.open(context.root)
        columns = build_catalogue(
            *files.rows(),
            examined,
            files.read,
            near_copies=self.near_copies,
            has_keywords=self.has_keywords,
        )
        context.write(Table(columns, {"tally": _tally(columns)}))


def _tally(images: Columns) -> dict[str, int]:
    """The counts that a run puts on screen."""
    trained = images["group"][images["given_split"] == "train"]
    tested_copy = (images["given_split"] == "test") & (images["status"] == "duplicate")
    marks = {
        "near-copy": images["near_copy_of"] != "",
        "conflict": images["conflict"],
        "look-alike": images["look_alike"],
        "unscored": tested_copy & np.isin(images["group"], trained),
    }
    return dict(Counter(images["status"])) | {name: int(mark.sum()) for name, mark in marks.items()}
