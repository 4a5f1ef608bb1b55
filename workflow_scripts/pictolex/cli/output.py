"""Tables and pictures for the user: on screen, or in a file that replaces nothing of theirs."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, PngImagePlugin

from pictolex.compute.threads import batches
from pictolex.core.csv_text import write_csv
from pictolex.core.errors import InputError, visible
from pictolex.core.files import replacing

Row = Sequence[Any]
TABLES = (".csv", ".parquet")
_ALIGNED_BY, _LONGEST_HEADER = 200, 200_000


def check_target(
    path: Path | None,
    endings: Sequence[str],
    force: bool,
    columns: Sequence[str] = (),
    optional: str = "",
) -> None:
    """Refuse, before any work, a file that we cannot write, or that may be the user's.

    A picture with our name in its metadata, is ours. So is a table with our `columns`, and after
    them only names that match the pattern `optional`.
    """
    if path is None:
        return
    if path.suffix.lower() not in endings or path.is_dir():
        raise InputError(
            f"Cannot write {path}. Give --out a file that ends in {' or '.join(endings)}."
        )
    if path.exists() and not force and not _is_ours(path, list(columns), optional):
        raise InputError(
            f"{path} exists already. Choose another --out, or add --force to replace it."
        )


def _is_ours(path: Path, columns: list[str], optional: str) -> bool:
    if path.suffix.lower() == ".png":
        return is_our_picture(path)
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".parquet":
                names = pq.read_schema(file).names
            else:
                names = file.readline(_LONGEST_HEADER).rstrip().decode(errors="replace").split(",")
    except (OSError, pa.ArrowException):
        return False
    first, rest = names[: len(columns)], names[len(columns) :]
    return first == columns and all(name and re.fullmatch(optional, name) for name in rest)


def is_our_picture(path: Path) -> bool:
    """Whether `save_picture` wrote a file."""
    try:
        with Image.open(path) as picture:
            return picture.info.get("Software") == "pictolex"
    except OSError:
        return False


def save_picture(picture: Image.Image, path: Path) -> None:
    """Save a signed PNG."""
    signature = PngImagePlugin.PngInfo()
    signature.add_text("Software", "pictolex")
    with replacing(path) as temporary:
        picture.save(temporary, "PNG", pnginfo=signature, compress_level=3)


def write_picture(picture: Image.Image, path: Path) -> None:
    """Save it, and say so."""
    save_picture(picture, path)
    print(f"Wrote {path}", file=sys.stderr)


def write_rows(rows: Iterable[Row], schema: pa.Schema, path: Path | None, about: str) -> None:
    """Stream rows to a CSV or Parquet file, or to the screen. `about` is JSON on what made them."""
    if path is None:
        return _show(iter(rows), schema.names)
    with replacing(path) as temporary:
        if path.suffix.lower() == ".parquet":
            described = schema.with_metadata({"PANDAS_ATTRS": about})
            # Given a name such as run:1/x.parquet, pyarrow would take it for a URI.
            with temporary.open("wb") as sink, pq.ParquetWriter(sink, described) as writer:
                for some in batches(rows, 50_000):
                    writer.write_batch(pa.record_batch(list(zip(*some, strict=True)), schema))
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                write_csv(chain([schema.names], rows), file)
    print(f"Wrote {path}", file=sys.stderr)


def _show(rows: Iterator[Row], names: Sequence[str]) -> None:
    """The first rows set the columns' widths, so that the rest can be shown as they come."""
    lines = (list(map(_shown, row)) for row in rows)
    first = [list(names), *islice(lines, _ALIGNED_BY)]
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    for line in chain(first, lines):
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _shown(cell: Any) -> str:
    text = "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
    return visible(text)
