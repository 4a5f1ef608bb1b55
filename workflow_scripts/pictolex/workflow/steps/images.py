"""What decoding reveals about the images."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.records import Columns, Table
from pictolex.data.limits import UnreadableImage
from pictolex.models.stored import Output
from pictolex.workflow.jobs import Step
from pictolex.workflow.sources import Listing, Shard

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class Examine(Step):
    """Each image's size, pixel hash and thumbnail, or why it cannot be read."""

    shard: Shard
    decodes = True

    def run(self, context: "Context") -> None:
        from pictolex.compute.threads import map_in_batches
        from pictolex.data.copies import Examined, examine

        def row(image: str) -> tuple:
            try:
                return image, "", *examine(self.shard.read(image))
            except UnreadableImage as error:
                return image, str(error), 0, 0, "", b""

        rows = context.progress(map_in_batches(row, self.shard.files, 8), len(self.shard.files))
        names = ("sha256", "problem", *Examined._fields)
        context.write(Table(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))))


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

        examined: dict[str, Examined | str] = {}
        for shard in self.examined:
            for image, problem, *found in zip(*shard.load().columns.values(), strict=True):
                examined[image] = problem or Examined(*found)
        files = self.listing.open(context.root)
        columns = build_catalogue(
            *files.rows,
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
