"""Writing CSV in which users' text stays text, even in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.]*\Z)")  # The labels -1 and + are no formulas.


def write_csv(rows: Iterable[Sequence[Any]], file: TextIO) -> None:
    """Spreadsheets also split at semicolons and tabs, so a row with those gets quotes."""
    plain, quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        would_split = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in row)
        (quoting if would_split else plain).writerow(map(_as_text, row))


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula. An apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
