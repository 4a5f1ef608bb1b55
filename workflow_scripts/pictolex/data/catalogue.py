"""The table of all images: which are usable, and which must stay together in a split."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from pictolex.core.errors import format_list
from pictolex.data.copies import Examined
from pictolex.data.entry import Entry
from pictolex.data.findings import Findings, is_repeated
from pictolex.data.keywords import all_keywords, join_keywords, keywords_of
from pictolex.data.near_copies import connected_sets, near_copy_sets
from pictolex.data.read import Source

_FEW = 8  # A set this small is never taken for the look of its class.
_MOST_OF_CLASS = 0.8


def build_catalogue(
    entries: Sequence[Entry],
    sha256: Sequence[str],
    examined: Callable[[str], Examined | str],
    load: Callable[[str], Source],
    *,
    near_copies: bool = True,
    has_keywords: bool = False,
) -> dict[str, np.ndarray]:
    """Columns with a row for each entry.

    By sha256, `examined` gives findings or why there are none, and `load` gives the image itself.
    The first is asked once for each entry, in the order of the hashes.

    - `status` is "ok", "duplicate" or "unreadable", and `reason` says why if it is not "ok".
    - `near_copy_of` is the first path in the image's set of near-copies (for that first image
      too), or "" if it has none.
    - `conflict` marks the images that have a copy or near-copy under another label.
    - `look_alike` marks near-copies that make up nearly all of a class. That is how the class
      looks (an empty belt, flawless parts), so they are not treated as copies.
    - `group` numbers the sets that the user's groups, identical images and near-copies make.

    With `has_keywords`, identical images are no conflict: the one that stays gets the keywords of
    all on its side. The order of the entries changes only the order of the rows.
    """
    order = sorted(range(len(entries)), key=lambda row: (sha256[row], entries[row]))
    digests = [sha256[row] for row in order]
    ordered = [entries[row] for row in order]
    back = np.argsort(order)
    with tempfile.TemporaryFile() as spool:
        findings = Findings(map(examined, digests), len(digests), spool)
        columns = _build(ordered, digests, findings, load, near_copies, has_keywords)
    return {name: column[back] for name, column in columns.items()}


def _build(
    entries: list[Entry],
    sha256: list[str],
    findings: Findings,
    load: Callable[[str], Source],
    near_copies: bool,
    has_keywords: bool,
) -> dict[str, np.ndarray]:
    count, reason, is_readable = len(entries), findings.problems.copy(), findings.problems == ""
    is_grouped = np.array([bool(entry.group) for entry in entries], bool)

    digests = findings.exact_digests(lambda row: load(sha256[row]))
    identical = _sets(np.flatnonzero(is_readable), digests[is_readable])
    for rows in identical:
        if has_keywords:
            for row, merged in zip(rows, _pooled([entries[row] for row in rows]), strict=True):
                entries[row] = merged
        reason[rows] = _identical_reasons([entries[row] for row in rows])
        is_grouped[rows] = is_grouped[rows].any()

    distinct = np.flatnonzero(near_copies & (reason == ""))
    labels = [entries[row].label for row in distinct]
    first = near_copy_sets(
        lambda at: findings.fingerprint(distinct[at]),
        lambda at: load(sha256[distinct[at]]),
        labels,
        is_grouped[distinct],
    )
    names = _keywords_or_none if has_keywords else lambda label: [label]
    near, class_sizes = [], Counter(name for label in labels for name in names(label))
    near_copy_of, look_alike = np.full(count, "", object), np.zeros(count, bool)
    for rows in _sets(distinct, first):
        copies = [entries[row] for row in rows]
        if _fills_a_class(Counter(n for copy in copies for n in names(copy.label)), class_sizes):
            look_alike[rows] = True
        else:
            near.append(rows)
            near_copy_of[rows] = min(copy.path for copy in copies)
            reason[rows] = _leak_reasons(copies)

    conflict = np.zeros(count, bool)
    for rows in identical + near:
        conflict[rows] = len({entries[row].label for row in rows}) > 1

    named = np.flatnonzero([bool(entry.group) for entry in entries])
    given = _sets(named, _text(entries[row].group for row in named))
    links = [(rows[0], row) for rows in identical + near + given for row in rows[1:]]
    root = connected_sets(count, np.array(links, np.int64).reshape(-1, 2))

    status = np.full(count, "ok", object)
    status[reason != ""], status[~is_readable] = "duplicate", "unreadable"
    return {
        "path": _text(entry.path for entry in entries),
        "label": _text(entry.label for entry in entries),
        "sha256": _text(sha256),
        "status": status,
        "reason": reason,
        "width": findings.found["width"],
        "height": findings.found["height"],
        "given_split": _text(entry.split for entry in entries),
        "given_group": _text(entry.group for entry in entries),
        "near_copy_of": near_copy_of,
        "conflict": conflict,
        "look_alike": look_alike,
        "group": np.unique(root, return_inverse=True)[1],
    }


def _identical_reasons(copies: list[Entry]) -> list[str]:
    """Why each of a set of identical images is left out, or "" for the one that stays."""
    labels = sorted({copy.label for copy in copies})
    if len(labels) > 1:
        return [f"the same image has several labels: {format_list(labels)}"] * len(copies)
    kept = next((at for at, copy in enumerate(copies) if copy.split == "train"), 0)
    kind = "the training image " if copies[kept].split == "train" else ""
    reason = f"identical to {kind}{copies[kept].path}"
    return ["" if at == kept else reason for at in range(len(copies))]


def _pooled(copies: list[Entry]) -> list[Entry]:
    """Identical images, all with the keywords of the training copies, or else of all."""
    trained = [copy for copy in copies if copy.split == "train"]
    label = join_keywords(all_keywords(copy.label for copy in trained or copies))
    return [copy._replace(label=label) for copy in copies]


def _keywords_or_none(label: str) -> list[str]:
    return keywords_of(label) or [""]


def _fills_a_class(counts: Mapping[str, int], class_sizes: Mapping[str, int]) -> bool:
    return any(n > max(_FEW, _MOST_OF_CLASS * class_sizes[label]) for label, n in counts.items())


def _leak_reasons(copies: list[Entry]) -> list[str]:
    """Why each of a set of near-copies is not scored, or "": training gives its answer away."""
    trained = min((copy for copy in copies if copy.split == "train"), default=None)
    if trained is None:
        return [""] * len(copies)
    reason = f"near-copy of the training image {trained.path}"
    conflict = f"{reason}, which has the label {trained.label}"
    return [
        "" if copy.split != "test" else reason if copy.label == trained.label else conflict
        for copy in copies
    ]


def _sets(rows: np.ndarray, keys: np.ndarray) -> list[list[int]]:
    """The sets of two or more rows that share a key."""
    by_key, shared = defaultdict(list), is_repeated(keys)
    for row, key in zip(rows[shared].tolist(), keys[shared].tolist(), strict=True):
        by_key[key].append(row)
    return list(by_key.values())


def _text(values: Iterable[str]) -> np.ndarray:
    return np.fromiter(values, object)
