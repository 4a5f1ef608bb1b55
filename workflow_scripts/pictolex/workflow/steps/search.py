"""A model's index of its training images."""

from collections.abc import Iterator

from pictolex import parquet
from pictolex.models.chain import is_blank, read_encodings
from pictolex.models.search import Sketcher
from pictolex.core.stage import Record
from pictolex.workflow.context import Job
from pictolex.workflow.steps.stages import encodings_of


def index(job: Job) -> None:
    """Each training image's path, label and encoding, shortened if it is very long."""
    drivers, blocks = encodings_of(job)
    split = job.read(job.details["among"]).columns
    sketcher = Sketcher.for_images(len(split["path"]), blocks)
    records = job.progress(read_encodings(drivers, list(split["sha256"])), len(split["path"]))
    notes = {"sketch_length": sketcher.length, "blank": 0}

    def rows() -> Iterator[Record]:
        for record, path, label in zip(records, split["path"], split["label"], strict=True):
            notes["blank"] += is_blank(record, blocks)
            yield {"sha256": record["sha256"], "path": path, "label": label} | sketcher(record)

    job.write_parts(parquet.in_groups(rows()), lambda: notes)
