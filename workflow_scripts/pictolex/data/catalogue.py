"""The table of all images: which are usable, and which must stay together in a split."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pictolex.core.errors import format_list
from pictolex.data.copies import Examined
from pictolex.data.entry import Entry
from pictolex.data.near_copies import connected_sets, near_copy_sets


def build_catalogue(
    entries: Sequence[Entry], sha256: Sequence[str], examined: Mapping[str, Examined | str]
) -> dict[str, np.ndarray]:
    """Columns with a row for each entry. `examined` gives, by sha256, findings or why none.

    - `status` is "ok", "duplicate" or "unreadable", and `reason` says why if it is not "ok".
    - `near_copy_of` is the first path in the image's set of near-copies (for that first image
      too), or "" if it has none.
    - `group` numbers the sets that the user's groups, identical images and near-copies make.

    The order of the entries changes only the order of the rows.
    """
    order = sorted(range(len(entries)), key=lambda row: (sha256[row], entries[row]))
    digests = [sha256[row] for row in order]
    columns = _build([entries[row] for row in order], digests, examined)
    back = np.argsort(order)
    return {name: column[back] for name, column in columns.items()}


def _build(
    entries: list[Entry], sha256: list[str], examined: Mapping[str, Examined | str]
) -> dict[str, np.ndarray]:
    count = len(entries)
    findings = [examined[digest] for digest in sha256]
    readable = {row: found for row, found in enumerate(findings) if not isinstance(found, str)}
    reason = _text(found if isinstance(found, str) else "" for found in findings)

    identical = _sets((row, found.pixels) for row, found in readable.items())
    for rows in identical:
        reason[rows] = _identical_reasons([entries[row] for row in rows])

    near = []
    for rows in _sets((row, entries[row].label) for row in readable if not reason[row]):
        first = near_copy_sets([readable[row].fingerprint for row in rows])
        near += _sets(zip(rows, first.tolist(), strict=True))
    near_copy_of = np.full(count, "", object)
    for rows in near:
        near_copy_of[rows] = min(entries[row].path for row in rows)
        reason[rows] = _leak_reasons([entries[row] for row in rows])

    given = _sets((row, entry.group) for row, entry in enumerate(entries) if entry.group)
    links = [(rows[0], row) for rows in identical + near + given for row in rows[1:]]
    root = connected_sets(count, np.array(links, np.int64).reshape(-1, 2))

    status = np.full(count, "unreadable", object)
    status[list(readable)] = _text("duplicate" if reason[row] else "ok" for row in readable)
    return {
        "path": _text(entry.path for entry in entries),
        "label": _text(entry.label for entry in entries),
        "sha256": _text(sha256),
        "status": status,
        "reason": reason,
        "width": np.array([getattr(found, "width", 0) for found in findings], np.int32),
        "height": np.array([getattr(found, "height", 0) for found in findings], np.int32),
        "given_split": _text(entry.split for entry in entries),
        "given_group": _text(entry.group for entry in entries),
        "near_copy_of": near_copy_of,
        "group": np.unique(root, return_inverse=True)[1],
    }


def _identical_reasons(copies: list[Entry]) -> list[str]:
    """Why each of a set of identical images is left out, or "" for the one that stays."""
    labels = sorted({copy.label for copy in copies})
    if len(labels) > 1:
        return [f"the same image has several labels: {format_list(labels)}"] * len(copies)
    kept = next((at for at, copy in enumerate(copies) if copy.split == "test"), 0)
    kind = "the test image " if copies[kept].split == "test" else ""
    reason = f"identical to {kind}{copies[kept].path}"
    return ["" if at == kept else reason for at in range(len(copies))]


def _leak_reasons(copies: list[Entry]) -> list[str]:
    """Why each of a set of near-copies is left out: training on it would give a test away."""
    tested = min((copy.path for copy in copies if copy.split == "test"), default="")
    reason = tested and f"near-copy of the test image {tested}"
    return [reason if copy.split == "train" else "" for copy in copies]


def _sets(keyed_rows: Iterable[tuple[int, object]]) -> list[list[int]]:
    """The sets of two or more rows that share a key."""
    by_key = defaultdict(list)
    for row, key in keyed_rows:
        by_key[key].append(row)
    return [rows for rows in by_key.values() if len(rows) > 1]


def _text(values: Iterable[str]) -> np.ndarray:
    return np.fromiter(values, object)
