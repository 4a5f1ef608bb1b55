"""`predict`: label images with a model."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
from tqdm import tqdm

from pictolex.cli.opening import about, open_model
from pictolex.cli.output import TABLES, check_target, write_rows
from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import printable
from pictolex.data.find import walk_images

_PREDICTIONS = {
    "path": pa.string(),
    "predicted": pa.string(),
    "score": pa.float64(),
    "status": pa.string(),
    "reason": pa.string(),
}


def main(options: argparse.Namespace) -> None:
    """A row for every file."""
    check_target(options.out, TABLES, options.force, list(_PREDICTIONS))
    if missing := [path for path in options.paths if not path.exists()]:
        raise InputError(f"There is nothing at {format_list(missing)}. Check the path.")
    files = list(walk_images(options.paths, include=options.include, exclude=options.exclude))
    if not files:
        raise InputError(
            f"Found no images in {format_list(options.paths)}. Check the path and the globs."
        )
    model, statuses = open_model(options), Counter[str]()

    def rows() -> Iterator[tuple]:
        hidden = not options.out and sys.stdout.isatty()  # The rows themselves show progress.
        answers = model.answers(files, options.cores)
        for answer in tqdm(
            answers,
            total=len(files),
            unit=" images",
            delay=1,
            disable=hidden,
            mininterval=0.2 if sys.stderr.isatty() else 10,
        ):
            statuses[answer.status] += 1
            path = printable(str(answer.image))
            yield (
                path,
                *map(answer.prediction.get, ("predicted", "score")),
                answer.status,
                answer.reason,
            )

    write_rows(rows(), pa.schema(_PREDICTIONS), options.out, about(model))
    for status in ("unreadable", "blank"):
        if statuses[status]:
            print(f"{statuses[status]:,} of {len(files):,} files were {status}.", file=sys.stderr)
