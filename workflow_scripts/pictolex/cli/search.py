"""`search`: find the training images most like one image, or the images that have a keyword."""

import argparse
import heapq
import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from pictolex.cli.opening import naming, open_model
from pictolex.cli.output import TABLES, check_target, write_rows
from pictolex.core.errors import InputError
from pictolex.data.entry import printable
from pictolex.data.find import walk_images
from pictolex.models.answer_table import about
from pictolex.models.model import Model
from pictolex.models.search import asked_keywords

_MATCHES = {"rank": pa.int64(), "path": pa.string(), "label": pa.string(), "score": pa.float64()}


def main(options: argparse.Namespace) -> None:
    """The best matches first."""
    check_target(options.out, TABLES, options.force, list(_MATCHES))
    model = open_model(options)
    if options.among:
        best = heapq.nlargest(options.top, _judged(model, options), key=lambda row: row[-1])
        rows: Any = [(rank, *row) for rank, row in enumerate(best, 1)]
    else:
        with naming(options.image):
            found = model.search(options.image, options.top)
        rows = zip(*(found[name].tolist() for name in _MATCHES), strict=True)
    write_rows(rows, pa.schema(_MATCHES), options.out, about(model))


def _judged(model: Model, options: argparse.Namespace) -> Iterator[tuple[str, str, float]]:
    """Each new image's path, its predicted keywords, and how likely it is to have those asked."""
    if not (model.task.has_keywords and (asked := asked_keywords(options.image, model.classes))):
        raise InputError("--among needs a model of keywords, and a keyword in place of the image.")
    if not options.among.is_dir() or not (files := list(walk_images([options.among]))):
        raise InputError(f"Found no images in {options.among}. Give --among a folder of images.")
    for image, _, reason, prediction in model.answers(files):
        if prediction:
            probabilities = model.probabilities(prediction["scores"][None])[0]
            yield printable(str(image)), prediction["predicted"], float(probabilities[asked].prod())
        else:
            print(f"Passed over {str(image)!r}: {reason}.", file=sys.stderr)
