"""`predict`: label images with a model."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pictolex.cli.folders import MapsFolder, SortedFolder
from pictolex.cli.opening import open_model
from pictolex.cli.output import TABLES, check_target, write_rows
from pictolex.compute.threads import in_parallel, using_threads
from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import printable
from pictolex.data.find import walk_images
from pictolex.models.answer_table import ALWAYS, OPTIONAL, AnswerTable, about
from pictolex.models.model import NEEDS_RETRAINING, Answer

_COUNTED = ("unreadable", "blank", "unsure", "unfamiliar")


def main(options: argparse.Namespace) -> None:
    """A row for every file."""
    check_target(options.out, TABLES, options.force, list(ALWAYS), OPTIONAL)
    files, model = _files(options), open_model(options)
    asked = options.top, options.min_probability, bool(options.out), bool(options.maps)
    table, counts = AnswerTable(model, *asked), Counter[str]()
    schema = table.schema
    sorter = options.sort_into and SortedFolder(options.sort_into, model.task, model.classes)
    maps = options.maps and MapsFolder(options.maps, model, files)

    def row_of(answer: Answer) -> dict[str, Any]:
        row = table.row(printable(str(answer.image)), answer)
        if maps and answer.prediction:
            row["map"] = printable(str(maps.write(answer.image, answer.prediction)))
        return row | {"file": answer.image}

    def rows() -> Iterator[list[Any]]:
        answers = model.answers(files, options.cores, novelty=model.has_novelty)
        for row in _with_progress((in_parallel if maps else map)(row_of, answers), files, options):
            counts.update([row["status"], *(name for name in _COUNTED if row.get(name))])
            if sorter and row["status"] != "unreadable":
                sorter.add(row["file"], row["predicted"], row.get("unsure", False))
            yield [row[name] for name in schema.names]

    with using_threads(options.cores):
        write_rows(rows(), schema, options.out, about(model))
    lines = [f"{counts[n]:,} of {len(files):,} files were {n}." for n in _COUNTED if counts[n]]
    lines += [folder.summary() for folder in (sorter, maps) if folder]
    lines += [] if model.predictor.calibration else [NEEDS_RETRAINING]
    print(*lines, sep="\n", end="\n" * bool(lines), file=sys.stderr)


def _files(options: argparse.Namespace) -> list[Path]:
    if missing := [path for path in options.paths if not path.exists()]:
        raise InputError(f"There is nothing at {format_list(missing)}. Check the path.")
    written = [folder for folder in (options.sort_into, options.maps) if folder]
    for folder in written:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give --sort-into and --maps a folder.")
        if any(folder.resolve() == path.resolve() for path in options.paths):
            raise InputError(f"{folder} holds the images themselves. Write to another folder.")
    globs = {"include": options.include, "exclude": options.exclude}
    if not (files := list(walk_images(options.paths, **globs, skip=written))):
        raise InputError(
            f"Found no images in {format_list(options.paths)}. Check the path and the globs."
        )
    return files


def _with_progress(rows: Iterator[Any], files: list[Path], options: argparse.Namespace) -> tqdm:
    return tqdm(
        rows,
        total=len(files),
        unit=" images",
        delay=1,
        disable=not options.out and sys.stdout.isatty(),  # The rows themselves show progress.
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
