"""A user's table of embeddings or measurements."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np

from pictolex.core.errors import InputError, format_list, suggest
from pictolex.core.settings import match, normalise_key
from pictolex.data.cells import read_grids

# Such a column would give the answer away, or is only a row's number.
_NOT_A_FEATURE = re.compile(
    r"(labels?|class|category|target|split|fold|group)(name|id|index)?|y|id|index(level\d+)?|unnamed:\d+|"
)
_SPACES = re.compile(r"(?<=\d)[ '’](?=\d{3}\b)")
_FORMS = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}
"""A number by its decimal mark. The other mark may part its thousands."""


def read_vectors(file: Path, wanted: Sequence[str]) -> tuple[list[str], np.ndarray, list[str]]:
    """The paths, a float32 row for each with NaN where a value is missing, and the columns used."""
    paths, numeric = (_from_parquet if file.suffix.lower() in (".parquet", ".pq") else _from_text)(
        file
    )
    names = [match(name, numeric) for name in wanted]
    for name in (name for name in names if name not in numeric):
        raise InputError(f"{file} has no column of numbers {name!r}. {suggest(name, numeric)}")
    names = names or [name for name in numeric if not _NOT_A_FEATURE.fullmatch(normalise_key(name))]
    if not names or not paths:
        raise InputError(f"{file} holds no features. Give it rows with numbers, or lists of them.")
    return (
        [path.replace("\\", "/") for path in paths],
        np.hstack([numeric[n] for n in names]),
        names,
    )


def _from_parquet(file: Path) -> tuple[list[str], dict[str, np.ndarray]]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(file.read_bytes())).read()
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {file} as Parquet: {error}") from None
    if (name := match("path", table.column_names)) not in table.column_names:
        raise InputError(f"{file} needs a column `path`. It has {format_list(table.column_names)}.")
    paths, numeric = list(map(str, table[name].to_pylist())), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_list = hasattr(column.type, "value_field")
        values = pc.list_flatten(column) if is_list else column
        if any(
            test(values.type)
            for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        ):
            lengths = (
                pc.list_value_length(column).fill_null(0).to_numpy()
                if is_list
                else [1] * len(paths)
            )
            flat = values.cast(pa.float32(), safe=False).to_numpy()
            numeric[name] = _rows(flat, np.array(lengths, int), paths, f"{file}, column {name}")
    return paths, numeric


def _from_text(file: Path) -> tuple[list[str], dict[str, np.ndarray]]:
    """A column counts if most of its cells are numbers, so that a typo does not hide it."""
    for grid in read_grids(file):
        headers = [(n, cells) for n, cells in grid.head() if "path" in map(normalise_key, cells)]
        if headers:
            break
    else:
        raise InputError(f"{file} needs a header with the column `path`. Add one.")
    start, header = headers[0]
    body = [
        cells + [""] * len(header) for n, cells in grid.filled() if n > start and cells != header
    ]
    columns = {name: [cells[place] for cells in body] for place, name in enumerate(header)}
    paths, numeric = columns.pop(match("path", columns)), {}
    mark = _decimal_mark(file, (cell for cells in columns.values() for cell in cells))
    for name, cells in columns.items():
        values = [_numbers(cell, mark) for cell in cells]
        if 2 * sum(map(bool, values)) > sum(map(bool, cells)):
            flat = np.array([number for own in values for number in own], np.float32)
            numeric[name] = _rows(
                flat, np.array(list(map(len, values))), paths, f"{file}, column {name}"
            )
    return paths, numeric


def _decimal_mark(file: Path, cells: Iterable[str]) -> str:
    """The table's decimal point or comma. Raises if a comma could as well mark thousands."""
    fits, doubtful = {".", ","}, ""
    for cell in cells:
        if "," in cell or ("." in cell and len(fits) > 1):
            number = _SPACES.sub("", normalize("NFKC", cell))
            if own := {mark for mark, form in _FORMS.items() if form.fullmatch(number)}:
                fits, doubtful = fits & own, cell if "," in cell else doubtful
            if not fits:
                break
    if len(fits) != 1 and doubtful:
        raise InputError(
            f"In {file}, it is unclear whether the comma of {doubtful!r} marks decimals or "
            "thousands. Save all the numbers with a decimal point, and without separators."
        )
    return "." if "." in fits else ","


def _numbers(cell: str, mark: str) -> list[float]:
    """One number with this decimal mark, or a list in square brackets. Else nothing."""
    try:
        if cell[:1] == "[":
            return list(map(float, json.loads(cell)))
        number = _SPACES.sub("", normalize("NFKC", cell))
        if not _FORMS[mark].fullmatch(number):
            return [float(number)] if number.isalpha() else []  # Such as NaN.
        return [float(number.replace("," if mark == "." else ".", "").replace(mark, "."))]
    except (ValueError, TypeError):
        return []


def _rows(flat: np.ndarray, lengths: np.ndarray, paths: Sequence[str], where: str) -> np.ndarray:
    """A matrix from each row's `lengths` numbers in turn. An empty row becomes NaN."""
    width = int(np.bincount(lengths[lengths > 0], minlength=2).argmax())
    for row in np.flatnonzero((lengths > 0) & (lengths != width)).tolist():
        raise InputError(
            f"{where}: {paths[row]} has {lengths[row]} numbers, and most have {width}. Make the "
            "lists equally long."
        )
    matrix = np.full((len(lengths), width), np.nan, np.float32)
    matrix[lengths > 0] = flat.reshape(-1, max(width, 1))[:, :width]
    return matrix
