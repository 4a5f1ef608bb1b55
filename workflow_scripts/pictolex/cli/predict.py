"""`predict`: label images with a model."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from pictolex.cli.folders import MapsFolder, SortedFolder
from pictolex.cli.opening import about, open_model
from pictolex.cli.output import TABLES, check_target, write_rows
from pictolex.compute.threads import in_parallel, using_threads
from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import printable
from pictolex.data.find import walk_images
from pictolex.models.model import NEEDS_RETRAINING, Answer, Model

_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
_ALWAYS = {"path": _TEXT, "predicted": _TEXT, "score": _NUMBER, "status": _TEXT, "reason": _TEXT}
_OPTIONAL = r"probability(:.*)?|(predicted|probability)_\d+|threshold|unsure|novelty|unfamiliar|map"
_COUNTED = ("unreadable", "blank", "unsure", "unfamiliar")


def main(options: argparse.Namespace) -> None:
    """A row for every file."""
    check_target(options.out, TABLES, options.force, list(_ALWAYS), _OPTIONAL)
    files, model = _files(options), open_model(options)
    schema, counts = _schema(model, options), Counter[str]()
    sorter = options.sort_into and SortedFolder(options.sort_into, model.task, model.classes)
    maps = options.maps and MapsFolder(options.maps, model, files)

    def row_of(answer: Answer) -> dict[str, Any]:
        row = {
            "path": printable(str(answer.image)),
            "status": answer.status,
            "reason": answer.reason,
        }
        if answer.prediction:
            row |= answer.prediction | _asked_for(model, answer, options)
            if maps:
                row["map"] = printable(str(maps.write(answer.image, answer.prediction)))
        return row | {"file": answer.image}

    def rows() -> Iterator[list[Any]]:
        answers = model.answers(files, options.cores, novelty=model.has_novelty)
        for row in _with_progress((in_parallel if maps else map)(row_of, answers), files, options):
            counts.update([row["status"], *(name for name in _COUNTED if row.get(name))])
            if sorter and "predicted" in row:
                sorter.add(row["file"], row["predicted"], row.get("unsure", False))
            yield [_plain(row.get(name)) for name in schema.names]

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


def _schema(model: Model, options: argparse.Namespace) -> pa.Schema:
    added = "threshold" if model.task.is_one_class else "probability"
    columns = _ALWAYS | ({added: _NUMBER} if model.predictor.calibration else {})
    if options.top or options.min_probability is not None:
        model.require_probabilities()
    for rank in _ranks(model, options):
        columns |= {f"predicted_{rank}": _TEXT, f"probability_{rank}": _NUMBER}
    if options.min_probability is not None:
        columns["unsure"] = _FLAG
    if model.has_novelty:
        columns |= {"novelty": _NUMBER, "unfamiliar": _FLAG}
    if model.task.has_keywords and options.out:
        columns |= {f"probability:{name}": _NUMBER for name in model.classes}
    return pa.schema(columns | ({"map": _TEXT} if options.maps else {}))


def _ranks(model: Model, options: argparse.Namespace) -> range:
    """Those that --top adds. A single label is its own first."""
    return range(1 if model.task.has_keywords else 2, min(options.top or 0, len(model.classes)) + 1)


def _asked_for(model: Model, answer: Answer, options: argparse.Namespace) -> dict[str, Any]:
    """The columns of --top and --min-probability, and each keyword's probability."""
    columns: dict[str, Any] = {}
    if options.top or model.task.has_keywords:
        probabilities = model.probabilities(answer.prediction["scores"][None])[0]
        ranking = np.lexsort((-answer.prediction["scores"], -probabilities))
        for rank in _ranks(model, options):
            columns[f"predicted_{rank}"] = model.classes[ranking[rank - 1]]
            columns[f"probability_{rank}"] = probabilities[ranking[rank - 1]]
        columns.update(zip(map("probability:{}".format, model.classes), probabilities, strict=True))
    if options.min_probability is not None:
        is_low = answer.prediction["probability"] < options.min_probability
        columns["unsure"] = is_low or answer.status == "blank"
    return columns


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell


def _with_progress(rows: Iterator[Any], files: list[Path], options: argparse.Namespace) -> tqdm:
    return tqdm(
        rows,
        total=len(files),
        unit=" images",
        delay=1,
        disable=not options.out and sys.stdout.isatty(),  # The rows themselves show progress.
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
