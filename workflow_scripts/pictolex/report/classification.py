"""The report's part on one label for each image: thresholds, confusions and sure mistakes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.core.records import Columns
from pictolex.models.chain import Load
from pictolex.report import charts
from pictolex.report.bootstrap import interval, resampled_weights
from pictolex.report.exhibits import Sheet
from pictolex.report.pictures import thumbnail
from pictolex.report.results import Tested
from pictolex.report.survey import MOST_CLASSES
from pictolex.report.thresholds import ACCEPTED, FALSE_ALARMS, Roc, accepted_accuracy, roc
from pictolex.tasks.classification import Classification, confusions
from pictolex.tasks.roc import RECALL_PERCENT

_MOST_MISTAKES = 14
_ACCEPTED_PERCENT = (90, 75, 50)


def comparison(methods: Iterable[Tested], sizes: Mapping[str, int]) -> dict[str, Any]:
    """Accuracy on all the images and on the surest, and for two classes the ROC curves."""
    accuracies, recalls, accuracy, recall = {}, {}, Sheet(), Sheet()
    positive = None
    for method, repeats, classes in methods:
        answers = ((own["label"] == own["predicted"], own["probability"]) for own in repeats)
        each = [accepted_accuracy(*own) for own in answers]
        accuracies[method] = ACCEPTED, np.mean(each, axis=0)
        accuracy.append(
            {"method": method, "accuracy": accuracies[method][1][-1]}
            | _read_off("surest_{}_percent", _ACCEPTED_PERCENT, *accuracies[method])
            | {f"min_probability_{at}": _least_accepted(repeats, at) for at in _ACCEPTED_PERCENT}
        )
        if len(classes) == 2:
            positive = positive or min(reversed(classes), key=sizes.__getitem__)
            if positive in classes and (found := _rocs(repeats, classes, positive)):
                recalls[method] = FALSE_ALARMS, np.mean([own.recalls for own in found], axis=0)
                area = np.mean([own.area for own in found])
                recall.append(
                    {"method": method, "positive": positive, "auroc": area}
                    | _read_off("recall_at_{}_percent", RECALL_PERCENT, *recalls[method])
                )
    return {
        "accuracy": accuracy,
        "acceptance": charts.lines(accuracies, "share of images accepted", "accuracy"),
        "recall": recall,
        "roc": charts.lines(recalls, "false alarms", "recall") if recalls else None,
        "accepted_percent": _ACCEPTED_PERCENT,
        "false_alarm_percent": RECALL_PERCENT,
    }


def details(tested: Tested, load: Load) -> dict[str, Any]:
    """One method's confusions, summed over the repeats, and its surest mistakes."""
    names = tested.classes
    counts = np.sum([confusions(own, names) for own in tested.repeats], axis=0)
    totals = counts.sum(1)
    by_recall = np.argsort(counts.diagonal() / np.maximum(totals, 1), kind="stable")
    hardest = by_recall[totals[by_recall] > 0]
    drawn = np.arange(len(names)) if len(names) <= MOST_CLASSES else np.sort(hardest[:MOST_CLASSES])
    distinct = {
        pair for own in tested.repeats for pair in zip(own["label"], own["sha256"], strict=True)
    }
    images = Counter(label for label, _ in distinct)
    mistakes = _mistakes(tested.repeats)
    return {
        "confusion": charts.confusion_matrix(counts, names, drawn),
        "classes": Sheet(_class_row(counts, c, names, images[names[c]]) for c in hardest),
        "most_classes": MOST_CLASSES,
        "mistakes": Sheet({n: own[n] for n in ("path", "label", "predicted")} for own in mistakes),
        "pictures": list(in_parallel(lambda own: thumbnail(load(own["sha256"])), mistakes)),
    }


def lead_interval(first: Tested, second: Tested) -> tuple[float, float]:
    """The 95% interval of one method's lead over another, on the same test images."""

    def column(tested: Tested, name: str) -> np.ndarray:
        return np.concatenate([own[name] for own in tested.repeats])

    label, names = column(first, "label"), first.classes
    right = [column(own, "predicted") == label for own in (first, second)]
    units, weights = resampled_weights(column(first, "group"))
    cells = units * len(names) + Classification().strata(label, names)
    tested, gained = (
        weights @ np.bincount(cells, own, weights.shape[1] * len(names)).reshape(-1, len(names))
        for own in (None, right[0].astype(int) - right[1])
    )
    return interval((gained / np.maximum(tested, 1)).sum(1) / (tested > 0).sum(1))


def _least_accepted(repeats: Sequence[Columns], percent: int) -> float:
    """The probability that so many percent of the images reach."""
    return np.mean([np.percentile(own["probability"], 100 - percent) for own in repeats]).item()


def _rocs(repeats: Sequence[Columns], classes: Sequence[str], positive: str) -> list[Roc]:
    """The curve of each repeat that tests both classes."""
    negative = classes[classes[0] == positive]
    return [
        roc(own["label"] == positive, own[f"score:{positive}"] - own[f"score:{negative}"])
        for own in repeats
        if len(set(own["label"])) == 2
    ]


def _read_off(name: str, percents: Sequence[int], x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    return {name.format(at): float(np.interp(at / 100, x, y)) for at in percents}


def _class_row(counts: np.ndarray, label: int, names: Sequence[str], images: int) -> dict[str, Any]:
    shares, claimed = counts[label] / counts[label].sum(), counts[:, label].sum()
    wrong = np.where(np.arange(len(names)) == label, 0, shares)
    return {
        "class": names[label],
        "test_images": images,
        "recall": shares[label],
        "precision": counts[label, label] / claimed if claimed else None,
        "taken_for": names[int(wrong.argmax())] if wrong.any() else None,
        "taken_for_share": wrong.max(),
    }


def _mistakes(tested: Sequence[Columns]) -> list[dict[str, Any]]:
    rows = []
    for columns in tested:
        wrong = np.flatnonzero(columns["label"] != columns["predicted"])
        surest = wrong[np.argsort(-columns["score"][wrong], kind="stable")[:_MOST_MISTAKES]]
        rows += [{name: values[row] for name, values in columns.items()} for row in surest]
    distinct: dict[str, dict[str, Any]] = {}
    for row in sorted(rows, key=lambda row: -row["score"]):
        distinct.setdefault(row["sha256"], row)
    return list(distinct.values())[:_MOST_MISTAKES]
