"""`predict`, `explain`, `search` and `arpa`: commands that use a saved model."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from tqdm import tqdm

from pictolex.cli.output import check_target, write_picture, write_rows
from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import printable
from pictolex.data.find import walk_images
from pictolex.data.read import UnreadableImage
from pictolex.models.model import Model, load_model
from pictolex.parquet import keep_pandas_out
from pictolex.classifiers.ngram import Ngram

_TABLES = (".csv", ".parquet")
_TEXT, _NUMBER = pa.string(), pa.float64()
_PREDICTIONS = {
    "path": _TEXT,
    "predicted": _TEXT,
    "score": _NUMBER,
    "status": _TEXT,
    "reason": _TEXT,
}
_MATCHES = {"rank": pa.int64(), "path": _TEXT, "label": _TEXT, "score": _NUMBER}


def predict(options: argparse.Namespace) -> None:
    """A row for every file."""
    check_target(options.out, _TABLES, options.force, list(_PREDICTIONS))
    if missing := [path for path in options.paths if not path.exists()]:
        raise InputError(f"There is nothing at {format_list(missing)}. Check the path.")
    files = list(walk_images(options.paths, include=options.include, exclude=options.exclude))
    if not files:
        raise InputError(f"Found no images in {format_list(options.paths)}. Check the path and the globs.")
    model, statuses = _open(options.model), Counter[str]()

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
            yield path, answer.predicted, answer.score, answer.status, answer.reason

    write_rows(rows(), pa.schema(_PREDICTIONS), options.out, _about(model))
    for status in ("unreadable", "blank"):
        if statuses[status]:
            print(f"{statuses[status]:,} of {len(files):,} files were {status}.", file=sys.stderr)


def search(options: argparse.Namespace) -> None:
    """The likest training images, best first."""
    check_target(options.out, _TABLES, options.force, list(_MATCHES))
    model = _open(options.model)
    with _naming(options.image):
        found = model.search(options.image, options.top)
    rows = zip(*(found[name].tolist() for name in _MATCHES), strict=True)
    write_rows(rows, pa.schema(_MATCHES), options.out, _about(model))


def explain(options: argparse.Namespace) -> None:
    """One picture of what the model sees."""
    from pictolex.report.explain import draw_explanation

    out = options.out or Path(f"{options.image.stem}-explained.png")
    check_target(out, (".png",), options.force)
    with _naming(options.image):
        picture, verdict = draw_explanation(_open(options.model), options.image)
    print(verdict)
    write_picture(picture, out)


def arpa(options: argparse.Namespace) -> None:
    """One ARPA file for each class and block."""
    model = _open(options.model)
    if not isinstance(classifier := model.method.classifier, Ngram):
        raise InputError(f"{options.model} has no language models. Train `sentences` or `phrases`.")
    if options.folder.exists():
        raise InputError(f"{options.folder} exists already. Name a new folder.")
    options.folder.mkdir(parents=True)
    fitted = classifier.evidence(model.tables["training"], model.blocks)
    for block, evidence in zip(model.blocks, fitted, strict=True):
        stem = options.folder / block.name.replace("/", "-")
        Path(f"{stem}-words.txt").write_text("".join(f"{word}\n" for word in evidence.words))
        for index, name in enumerate(model.classes):
            evidence.models.to_arpa(
                f"{stem}-{index}-{re.sub(r'[^0-9A-Za-z_]', '_', name)}.arpa", index
            )
    print(f"Wrote {options.folder}")


def _open(folder: Path) -> Model:
    keep_pandas_out()
    return load_model(folder)


def _about(model: Model) -> str:
    return json.dumps({"settings": model.method.model_dump(mode="json")})


@contextmanager
def _naming(image: Path) -> Iterator[None]:
    try:
        yield
    except UnreadableImage as error:
        raise InputError(f"{image} cannot be read: {error}. Choose another image.") from None
