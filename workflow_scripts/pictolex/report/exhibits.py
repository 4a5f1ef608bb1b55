"""Charts and tables that the report also saves as files.

A part of the report hands in a dictionary for its template. Every `Chart` and `Sheet` among the
values is saved too, under its key.
"""

import io
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pictolex.core.csv_text import write_csv


class Sheet(list[dict[str, Any]]):
    """The rows of a table, each a map from column names to values."""

    def as_csv(self) -> str:
        """The text of a CSV file. A cell that a row lacks is empty."""
        names, text = list(dict.fromkeys(name for row in self for name in row)), io.StringIO()
        write_csv([names, *([row.get(name) for name in names] for row in self)], text)
        return text.getvalue()


class Chart(NamedTuple):
    """An `svg` element, and the numbers that it draws."""

    svg: str
    numbers: Sheet

    def __html__(self) -> str:
        """Templates take the element as it is: matplotlib has escaped its text."""
        return self.svg


def files_of(part: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The name and the text of each file that a part's charts and sheets are saved as."""
    for key, value in part.items():
        if isinstance(value, Chart):
            yield f"{prefix}{key}.svg", value.svg
            value = value.numbers
        if isinstance(value, Sheet) and value:
            yield f"{prefix}{key}.csv", value.as_csv()
