"""The report's part on one label for each image: confusions, and the surest mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.core.records import Columns
from pictolex.models.chain import Load
from pictolex.report import charts
from pictolex.report.bootstrap import interval, resampled_weights
from pictolex.report.gallery import MOST_CLASSES
from pictolex.report.pictures import thumbnail
from pictolex.tasks.classification import Classification, confusions

_MOST_MISTAKES = 14


def details(tested: Sequence[Columns], names: Sequence[str], load: Load) -> dict[str, Any]:
    """What classification.html shows of one method, from each repeat's test predictions."""
    counts = np.sum([confusions(own, names) for own in tested], axis=0)
    totals = counts.sum(1)
    by_recall = np.argsort(counts.diagonal() / np.maximum(totals, 1), kind="stable")
    hardest = by_recall[totals[by_recall] > 0][:MOST_CLASSES]
    drawn = np.arange(len(names)) if len(names) <= MOST_CLASSES else np.sort(hardest)
    shown = counts[np.ix_(drawn, drawn)], totals[drawn], [names[label] for label in drawn.tolist()]
    return {
        "matrix": charts.confusion_matrix(*shown),
        "classes": [_class_row(counts, label, names) for label in hardest],
        "mistakes": _mistakes(tested, load),
    }


def lead_interval(
    first: Sequence[Columns], second: Sequence[Columns], names: Sequence[str]
) -> tuple[float, float]:
    """The 95% interval of one method's lead over another, on the same test images."""
    label, group = (np.concatenate([own[name] for own in first]) for name in ("label", "group"))
    right = [np.concatenate([own["predicted"] for own in m]) == label for m in (first, second)]
    units, weights = resampled_weights(group)
    cells = units * len(names) + Classification().strata(label, names)
    tested, gained = (
        weights @ np.bincount(cells, own, weights.shape[1] * len(names)).reshape(-1, len(names))
        for own in (None, right[0].astype(int) - right[1])
    )
    return interval((gained / np.maximum(tested, 1)).sum(1) / (tested > 0).sum(1))


def _class_row(counts: np.ndarray, label: int, names: Sequence[str]) -> dict[str, Any]:
    shares, claimed = counts[label] / counts[label].sum(), counts[:, label].sum()
    wrong = np.where(np.arange(len(names)) == label, 0, shares)
    return {
        "name": names[label],
        "recall": shares[label],
        "precision": counts[label, label] / claimed if claimed else None,
        "rival": names[int(wrong.argmax())],
        "mistaken": wrong.max(),
    }


def _mistakes(tested: Sequence[Columns], load: Load) -> list[dict[str, Any]]:
    rows = []
    for columns in tested:
        wrong = np.flatnonzero(columns["label"] != columns["predicted"])
        surest = wrong[np.argsort(-columns["score"][wrong], kind="stable")[:_MOST_MISTAKES]]
        rows += [{name: values[row] for name, values in columns.items()} for row in surest]
    distinct: dict[str, dict[str, Any]] = {}
    for row in sorted(rows, key=lambda row: -row["score"]):
        distinct.setdefault(row["sha256"], row)
    shown = list(distinct.values())[:_MOST_MISTAKES]
    return list(in_parallel(lambda row: row | {"picture": thumbnail(load(row["sha256"]))}, shown))
