"""Names made short enough for a chart, and still distinct."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from pictolex.core.errors import visible


def short_names(names: Iterable[str], most: int = 30) -> list[str]:
    """Each name in at most `most` letters. A long one loses its middle, unless it differs there."""
    full = [visible(name).replace("\n", " ").replace("\t", " ") for name in names]
    short = [_ends(name, most) for name in full]
    for rows in _clashes(short):
        alike = [full[row] for row in rows]
        # The window opens a little before the first letter in which the names differ.
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False))
        start, edge = len(list(shared)) - 4, most // 5
        for row, name in zip(rows, alike, strict=True):
            if len(name) > most and start > edge:
                short[row] = f"{name[:edge]}…{_cut(name[start:], most - edge - 1)}"
    for rows in _clashes(short):
        for row in rows:
            number = f" #{row + 1}"
            short[row] = _cut(short[row], most - len(number)) + number
    return short


def width_in_ems(text: str) -> float:
    """A generous guess, since it is the reader's browser that chooses the font."""
    return sum(
        1.0 if unicodedata.east_asian_width(c) in "WF" or c in "mwMW…@%" else 0.62 + c.isupper() / 8
        for c in text
    )


def _ends(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


def _cut(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def _clashes(names: Sequence[str]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return [own for own in rows.values() if len(own) > 1]
