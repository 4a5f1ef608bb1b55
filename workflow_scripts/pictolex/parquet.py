"""Tables and streams of records as Parquet files.

An array in a cell becomes a flat list. An array of bytes becomes a binary value, which Parquet
reads and writes a hundred times as fast. The column's metadata keeps the type and the trailing
shape. Every page has a checksum, so damage is an error and never a wrong number. Each row group
records its lowest and highest `sha256`, so that a reader skips those that it does not need.
"""

import heapq
import json
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pictolex.core.errors import DamagedFile
from pictolex.core.records import EVERY_IMAGE, Record, Span, Table

_GROUP_BYTES, _GROUP_IMAGES = 8_000_000, 8192
_NOTES = "pictolex"


def keep_pandas_out() -> None:
    """Stop Arrow from importing pandas, which takes longer than most jobs.

    Arrow tries the import once, to recognise a Series. Here that one try fails. Only our own
    processes call this, never a user's.
    """

    def refuse(name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, SimpleNamespace(find_spec=refuse))
    try:
        pa.array([0])
    finally:
        del sys.meta_path[0]


def write_parts(
    path: Path,
    parts: Iterable[Mapping[str, Any]],
    notes: Callable[[], Mapping[str, Any]],
    origin: Mapping[str, Any] | None = None,
) -> None:
    """Write one or more runs of rows as they come, and then the notes.

    `origin` says what made them, and pandas shows it as `attrs`.
    """
    tables = map(_to_arrow, parts)
    table = next(tables)
    schema = table.schema.with_metadata({"PANDAS_ATTRS": json.dumps(origin or {})})
    leaves = {_leaf(field): pa.types.is_large_binary(field.type) for field in schema}
    options = {
        "compression": {leaf: "none" if packed else "lz4" for leaf, packed in leaves.items()},
        "use_dictionary": [field.name for field in schema if pa.types.is_string(field.type)],
        "write_statistics": ["sha256"],
        "write_page_checksum": True,
        "write_batch_size": 64 if any(leaves.values()) else 16_384,
    }
    with pq.ParquetWriter(path, schema, **options) as writer:
        while table is not None:
            writer.write_table(table, _GROUP_IMAGES if "sha256" in schema.names else None)
            table = next(tables, None)
        writer.add_key_value_metadata({_NOTES: json.dumps({"origin": origin, **notes()})})


def in_groups(records: Iterable[Record]) -> Iterator[dict[str, list[Any]]]:
    """Records as columns, a few megabytes at a time."""
    rows, size = [], 0
    for record in records:
        rows.append(record)
        size += sum(_size(value) for value in record.values())
        if size > _GROUP_BYTES:
            yield {name: [row[name] for row in rows] for name in record}
            rows, size = [], 0
    if rows:
        yield {name: [row[name] for row in rows] for name in rows[0]}


def no_rows(like: Record) -> pa.Table:
    """An empty part with the columns of a record."""
    return _to_arrow(next(in_groups([like]))).slice(0, 0)


def read_table(path: Path, columns: Sequence[str] | None = None, span: Span = EVERY_IMAGE) -> Table:
    """A file's notes and columns. With a `span`, only the rows of the images in it."""
    with _opened(path) as file:
        if span == EVERY_IMAGE:
            return Table(_columns(file.read(columns, use_threads=False)), _notes(file))
        groups = [n for n, low, high in _groups(file) if low < span.high and span.low <= high]
        read = _columns(file.read_row_groups(groups, columns, use_threads=False))
        rows = (span.low <= read["sha256"]) & (read["sha256"] < span.high)
        return Table({name: values[rows] for name, values in read.items()}, _notes(file))


def read_parts(paths: Iterable[Path]) -> Iterator[pa.Table]:
    """Some files' rows, as parts to write again. A file with no rows gives none."""
    for path in paths:
        with _opened(path) as file:
            yield from (file.read_row_group(n, use_threads=False) for n, _, _ in _groups(file))


def read_notes(path: Path | str) -> dict[str, Any]:
    """A file's notes, without its rows."""
    with _opened(Path(path)) as file:
        return _notes(file)


def read_records(
    layers: Sequence[Sequence[Path]], images: Sequence[str], columns: Collection[str]
) -> Iterator[Record]:
    """Some columns of some images, each of which is in one of some layers of files.

    Both `images` and the rows of a layer's files are in the order of the hashes.
    """
    streams = (_found_records(paths, images, columns) for paths in layers)
    found = heapq.merge(*streams, key=itemgetter(0))
    for image in images:
        own, record = next(found, ("", {}))
        if own != image:
            raise LookupError(f"No row for the image {image} in {layers[0][0].parent}")
        yield record


def _found_records(
    paths: Sequence[Path], images: Sequence[str], columns: Collection[str]
) -> Iterator[tuple[str, Record]]:
    for path in paths:
        with _opened(path) as file:
            for group, low, high in _groups(file):
                if not (wanted := images[bisect_left(images, low) : bisect_right(images, high)]):
                    continue
                part = file.read_row_group(group, ["sha256", *sorted(columns)], use_threads=False)
                values = _columns(part)
                rows = {image: row for row, image in enumerate(values.pop("sha256"))}
                for image in filter(rows.__contains__, wanted):
                    yield image, {name: own[rows[image]] for name, own in values.items()}


class RowGroups:
    """A file whose row groups several threads read, in any order."""

    def __init__(self, path: Path) -> None:
        with _opened(path) as file:
            self._path, self._metadata, self.notes = path, file.metadata, _notes(file)

    def read(self, group: int, columns: Sequence[str]) -> dict[str, Any]:
        """Some columns of one group."""
        with _opened(self._path, self._metadata) as file:
            return _columns(file.read_row_group(group, columns, use_threads=False))


def is_damaged(path: Path) -> bool:
    """Whether any page of a file fails its checksum."""
    try:
        with _opened(path) as file:
            _notes(file)
            for group in range(file.num_row_groups):
                file.read_row_group(group, use_threads=False)
    except DamagedFile:
        return True
    return False


@contextmanager
def _opened(path: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    with pa.OSFile(str(path)) as source:
        try:
            yield pq.ParquetFile(
                source, metadata=metadata, page_checksum_verification=True, pre_buffer=False
            )
        except (OSError, pa.ArrowException, ValueError, KeyError) as error:
            # Arrow reports bad contents as an OSError too, but only the system's has a number.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise DamagedFile(path) from error


def _groups(file: pq.ParquetFile) -> Iterator[tuple[int, str, str]]:
    """The number of each row group that has rows, and its lowest and highest hash."""
    column, metadata = file.schema_arrow.names.index("sha256"), file.metadata
    for number in range(metadata.num_row_groups):
        if (group := metadata.row_group(number)).num_rows:
            hashes = group.column(column).statistics
            yield number, hashes.min, hashes.max


def _columns(table: pa.Table) -> dict[str, Any]:
    return {field.name: _from_arrow(field, table[field.name]) for field in table.schema}


def _notes(file: pq.ParquetFile) -> dict[str, Any]:
    return json.loads((file.metadata.metadata or {})[_NOTES.encode()])


def _size(value: Any) -> int:
    return sum(map(_size, value)) if isinstance(value, list) else getattr(value, "nbytes", 8)


def _leaf(field: pa.Field) -> str:
    """The name by which Parquet knows a column's values."""
    name, kind = field.name, field.type
    while pa.types.is_large_list(kind):
        name, kind = f"{name}.list.element", kind.value_type
    return name


def _to_arrow(columns: Mapping[str, Any] | pa.Table) -> pa.Table:
    if isinstance(columns, pa.Table):
        return columns
    arrays, layouts = zip(*map(_column_to_arrow, columns.values()), strict=True)
    fields = [
        pa.field(name, array.type, metadata=layout and {"layout": json.dumps(layout)})
        for name, array, layout in zip(columns, arrays, layouts, strict=True)
    ]
    return pa.Table.from_arrays(list(arrays), schema=pa.schema(fields))


def _column_to_arrow(cells: Any) -> tuple[pa.Array, dict[str, Any] | None]:
    if isinstance(cells, pa.Array):
        return cells, None
    if isinstance(cells, np.ndarray) and cells.ndim > 1:
        layout = {"dtype": cells.dtype.name, "shape": cells.shape[1:], "matrix": True}
        return _lists(cells.ravel(), np.full(len(cells), np.prod(cells.shape[1:]))), layout
    first = cells[0] if len(cells) else ""
    if isinstance(first, np.ndarray):
        layout = {"dtype": first.dtype.name, "shape": first.shape[1:]}
        return _lists(np.concatenate(cells).ravel(), [cell.size for cell in cells]), layout
    if isinstance(first, list):
        sentences = [sentence for cell in cells for sentence in cell]
        words = np.concatenate([*sentences, np.empty(0, np.int32)])
        return _lists(_lists(words, list(map(len, sentences))), list(map(len, cells))), {
            "dtype": "sentences"
        }
    if isinstance(first, str) and getattr(cells, "dtype", np.dtype(object)).kind in "OU":
        return pa.array(cells, pa.string()), None
    return pa.array(cells), None


def _lists(flat: Any, sizes: Any) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    if isinstance(flat, np.ndarray) and flat.dtype in (np.uint8, np.int8):
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(flat)]
        return pa.Array.from_buffers(pa.large_binary(), len(sizes), buffers)
    return pa.LargeListArray.from_arrays(offsets, flat)


def _from_arrow(field: pa.Field, column: pa.ChunkedArray) -> Any:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not field.metadata:
        return array.to_numpy(zero_copy_only=False)
    layout = json.loads(field.metadata[b"layout"])
    if layout["dtype"] == "sentences":
        sentences = _cut(array.values.values.to_numpy(), array.values.offsets.to_numpy())
        return _cut(sentences, array.offsets.to_numpy())
    offsets = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1)
    if pa.types.is_large_binary(array.type):
        flat = np.frombuffer(array.buffers()[2], layout["dtype"], offsets[-1])
    else:
        flat = array.values.to_numpy(zero_copy_only=False)
    shaped = flat.reshape(-1, *layout["shape"])
    return shaped if "matrix" in layout else _cut(shaped, offsets // int(np.prod(layout["shape"])))


def _cut(whole: Any, offsets: np.ndarray) -> list[Any]:
    return [whole[start:stop] for start, stop in pairwise(offsets.tolist())]
