"""The cells of a text table, a workbook or a Parquet file, all as text."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.settings import normalise_key
from pictolex.data.keyword_cells import KEYWORDS_NAME

_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
TABLE_EXTENSIONS = (".csv", ".tsv", ".tab", ".txt", *_WORKBOOKS, *_PARQUET)
_DELIMITERS = ",;\t| "
_HEAD_ROWS = 200

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""


class Grid(NamedTuple):
    """One way to cut a file into cells: by one delimiter, or one sheet of a workbook."""

    rows: Callable[[], Iterator[Row]]
    sheet: str = ""

    def filled(self) -> Iterator[Row]:
        """The rows that are not empty, without the spaces round their cells."""
        for number, cells in self.rows():
            # A table that was pasted from a web page may have Markdown's fences round it.
            if any(stripped := list(map(str.strip, cells))) and stripped[0][:3] != "```":
                yield number, stripped

    def head(self) -> list[Row]:
        """The first of those."""
        return list(islice(self.filled(), _HEAD_ROWS))


def read_grids(table: Path) -> list[Grid]:
    """The ways to read a table, the likeliest first."""
    try:
        content = table.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {table}: {error.strerror}.") from None
    if table.suffix.lower() in _PARQUET:
        return [_parquet(table, content)]
    if table.suffix.lower() in _WORKBOOKS:
        return _sheets(table, content)
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{table} is a workbook or an archive, not text. Correct its extension.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # UTF-16 without a byte-order mark decodes, but is full of these.
        raise InputError(f"{table} is not UTF-8 text. Save it again as CSV UTF-8, or as .xlsx.")
    return [Grid(partial(_delimited, table, text, delimiter)) for delimiter in _DELIMITERS]


def _delimited(table: Path, text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from enumerate(reader, 1)
    except csv.Error as error:
        raise InputError(f"{table} is not valid CSV ({error}). Look for an open quote.") from None


def _sheets(table: Path, content: bytes) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            sheet.name: _values(book, sheet.name, table.suffix.lower() != ".ods")
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise InputError(
            f"Cannot read {table} as a workbook ({error}). Save it as .xlsx, with no password."
        ) from None
    return [Grid(partial(_sheet_rows, rows), name) for name, rows in sheets.items()]


def _values(book: Any, name: str, reports_merges: bool) -> list[list[Any]]:
    """A sheet's values. A cell that is merged down several rows counts in each."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=reports_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if reports_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _sheet_rows(rows: list[list[Any]]) -> Iterator[Row]:
    """A workbook stores the whole number 7 as 7.0."""
    for number, row in enumerate(rows, 1):
        yield number, [str(int(v) if type(v) is float and v.is_integer() else v) for v in row]


def _parquet(table: Path, content: bytes) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        stored = pq.ParquetFile(pa.BufferReader(content)).read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {table} as Parquet: {error}") from None
    # Embeddings and pixels are long, and name neither a file nor a class.
    kinds = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary)
    lists = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)

    def is_plain(field: pa.Field) -> bool:
        if any(is_kind(field.type) for is_kind in lists):
            is_text = "string" in str(field.type.value_type)
            return is_text or bool(KEYWORDS_NAME.fullmatch(normalise_key(field.name)))
        return not any(is_kind(field.type) for is_kind in kinds)

    stored = stored.select([n for n, field in enumerate(stored.schema) if is_plain(field)])

    def rows() -> Iterator[Row]:
        yield 0, stored.column_names
        for start in range(0, len(stored), 10 * _HEAD_ROWS):
            columns = (own.to_pylist() for own in stored.slice(start, 10 * _HEAD_ROWS).columns)
            for number, row in enumerate(zip(*columns, strict=True), start + 1):
                yield number, list(map(_text, row))

    return Grid(rows)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(list(map(_text, value)), ensure_ascii=False)
    return "" if value is None or value != value else str(value)
