"""What decoding reveals about the images."""

from collections import Counter

import numpy as np

from pictolex.compute.threads import batches, in_parallel
from pictolex.images.copies import Examined, examine
from pictolex.images.entry import Entry
from pictolex.images.read import UnreadableImage
from pictolex.stages.base import Table
from pictolex.tasks.job import Job


def examine_shard(job: Job) -> None:
    """Each image's size, pixel hash and thumbnail, or why it cannot be read."""

    def row(image: str) -> tuple:
        try:
            return image, "", *examine(job.image(image))
        except UnreadableImage as error:
            return image, str(error), 0, 0, "", b""

    images = job.details["files"]
    done = in_parallel(lambda some: list(map(row, some)), batches(images, 8))
    rows = job.progress((row for some in done for row in some), len(images))
    names = ("sha256", "problem", *Examined._fields)
    job.write(Table(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))))


def catalogue(job: Job) -> None:
    """The table of all images: unreadable ones, copies and groups."""
    from pictolex.images.catalogue import build_catalogue

    examined: dict[str, Examined | str] = {}
    for shard in job.inputs:
        for image, problem, *found in zip(*job.read(shard).columns.values(), strict=True):
            examined[image] = problem or Examined(*found)
    entries = [Entry(*entry) for entry in job.listing["entries"]]
    columns = build_catalogue(entries, job.listing["hashes"], examined, job.image, **job.settings)
    job.write(Table(columns, {"tally": _tally(columns)}))


def _tally(images: dict[str, np.ndarray]) -> dict[str, int]:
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
