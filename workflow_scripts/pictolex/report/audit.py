"""The labels that are likeliest to be wrong, on screen and as a page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from tabulate import tabulate

from pictolex.compute.threads import in_parallel
from pictolex.core.records import Columns
from pictolex.models.chain import Load
from pictolex.report.page import as_chance, render
from pictolex.report.pictures import thumbnail

_ON_SCREEN, _ON_PAGE = 10, 120


def audit_lines(suspects: Columns) -> Iterator[str]:
    """The first rows of the table."""
    names = ("path", "label", "suggested", "probability")
    rows = [[row[name] for name in names] for row in _first(suspects, _ON_SCREEN)]
    cells = [[*row[:-1], "conflict" if np.isnan(row[-1]) else as_chance(row[-1])] for row in rows]
    yield from ("", tabulate(cells, names, disable_numparse=True), "")
    yield f"{_disputed(suspects):,} of {len(suspects['path']):,} images suggest another label."


def audit_page(method: str, suspects: Columns, load: Load) -> str:
    """Each suspect stands between a typical image of its label and one of the suggested label."""
    rows = _first(suspects, _ON_PAGE)
    scored = np.flatnonzero(~np.isnan(suspects["probability"]))
    typical = dict(zip(suspects["label"][scored], suspects["sha256"][scored], strict=True))
    labels = sorted({row[name] for row in rows for name in ("label", "suggested")} & {*typical})
    images = [*(row["sha256"] for row in rows), *(typical[label] for label in labels)]
    pictures = list(in_parallel(lambda image: thumbnail(load(image)), images))
    return render(
        "audit.html",
        method=method,
        rows=list(zip(rows, pictures, strict=False)),
        typical=dict(zip(labels, pictures[len(rows) :], strict=True)),
        count=len(suspects["path"]),
        disputed=_disputed(suspects),
    )


def _first(suspects: Columns, most: int) -> list[dict[str, Any]]:
    rows = np.flatnonzero(suspects["status"] != "unreadable")[:most]
    return [{name: values[row] for name, values in suspects.items()} for row in rows]


def _disputed(suspects: Columns) -> int:
    is_scored = ~np.isnan(suspects["probability"])
    return int(np.sum(is_scored & (suspects["suggested"] != suspects["label"])))
