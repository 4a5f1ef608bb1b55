"""Tables of images, as spreadsheets and scripts save them."""

import csv
import io
import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import SIDES, Entry, canonical

TABLE_EXTENSIONS = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq")
_COLUMNS = ("path", "label", "split", "group")
_DELIMITERS = ",;\t|"

# A row's number, as a spreadsheet shows it, and its cells under _COLUMNS (None without the column).
_Row = tuple[int, Sequence[str | None]]


def read_table(
    table: Path, wanted: Callable[[str], bool], classes: Sequence[str] = ()
) -> list[Entry]:
    """The entries of a CSV, TSV or Parquet table whose paths are `wanted`.

    Repeated rows count once. If `classes` are given, the files of other classes need not exist.
    """
    is_parquet = table.suffix.lower() in (".parquet", ".pq")
    folder = str(table.absolute().parent)
    entries = []
    for number, (path, label, split, group) in (_parquet_rows if is_parquet else _text_rows)(table):
        if not (path or label):
            continue
        if not path:
            raise _row_error(table, number, "the path is empty. Fill it in or remove the row")
        if not wanted(path.replace("\\", "/")):
            continue
        if not label:
            raise _row_error(
                table, number, f"{path} has an empty label. Fill it in or remove the row"
            )
        if split is not None and split.lower() not in SIDES:
            raise _row_error(table, number, f"the split is {split!r}. Make it train or test")
        label = _name(label)
        file = _locate(folder, path)
        if not file and (not classes or label in classes):
            problem = f"there is no file {path}. Correct the path, which is relative to {folder}"
            raise _row_error(table, number, problem)
        side = SIDES[split.lower()] if split else ""
        entries.append(Entry(path, file, label, side, _name(group or "")))
    return list(dict.fromkeys(entries))


def _name(cell: str) -> str:
    """Without the differences that a spreadsheet hides, such as no-break or doubled spaces."""
    return canonical(" ".join(cell.split()))


def _row_error(table: Path, number: int, problem: str) -> InputError:
    return InputError(f"{table}, row {number}: {problem}.")


def _locate(folder: str, path: str) -> str:
    """The file that a path means, even if written on another system, or "" if there is none."""
    # os.path is several times as fast as pathlib, which tells at 100,000 rows.
    for spelling in _spellings(path):
        if os.path.isfile(file := os.path.join(folder, spelling)):  # noqa: PTH113, PTH118
            return file
    return ""


def _spellings(path: str) -> Iterator[str]:
    yield path
    for form in ("NFC", "NFD"):
        yield unicodedata.normalize(form, path.replace("\\", "/"))


def _text_rows(table: Path) -> list[_Row]:
    try:
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{table} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {table}: {error.strerror}.") from None
    try:
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            numbered = enumerate(reader, 1)
            for _, header in numbered:
                if places := _places(table, header):
                    return _rows_below(table, header, places, numbered)
    except csv.Error as error:
        raise InputError(f"{table} is not valid CSV ({error}). Look for an open quote.") from None
    raise _header_error(table, f"It begins {text.strip()[:60]!r}. Save it as CSV UTF-8.")


def _rows_below(
    table: Path,
    header: list[str],
    places: list[int | None],
    numbered: Iterator[tuple[int, list[str]]],
) -> list[_Row]:
    rows: list[_Row] = []
    for number, cells in numbered:
        # Joined tables repeat their header.
        if cells == header:
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            problem = "it has more cells than the header. Put quotes round text with a separator"
            raise _row_error(table, number, problem)
        cells += [""] * (len(header) - len(cells))
        values = [None if place is None else cells[place].strip() for place in places]
        if any("\n" in value for value in values if value):
            raise _row_error(
                table, number, "a cell runs over several lines. Look for an open quote"
            )
        rows.append((number, values))
    return rows


def _parquet_rows(table: Path) -> list[_Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        content = pyarrow.parquet.read_table(table)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {table} as Parquet: {error}") from None
    places = _places(table, content.column_names)
    if not places:
        raise _header_error(table, f"Its columns are {format_list(content.column_names, 10)}.")
    columns = [
        [None] * len(content) if place is None else map(_text, content[place].to_pylist())
        for place in places
    ]
    return list(enumerate(zip(*columns, strict=True), 1))


def _text(value: object) -> str:
    is_missing = value is None or value != value
    return "" if is_missing else str(value).strip()


def _places(table: Path, header: Sequence[str]) -> list[int | None]:
    """Where each of _COLUMNS stands in `header`, or nothing if that is no header."""
    names = [cell.strip().lower() for cell in header]
    if "path" not in names or "label" not in names:
        return []
    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
        raise InputError(f"{table} has more than one column named {twice[0]}. Keep one.")
    return [names.index(name) if name in names else None for name in _COLUMNS]


def _header_error(table: Path, detail: str) -> InputError:
    return InputError(f"{table} needs a header with the columns path and label. {detail}")
