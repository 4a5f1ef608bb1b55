"""The report's part on inspection: ROC curves, score distributions, misses and false alarms."""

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
from pictolex.report.thresholds import FALSE_ALARMS
from pictolex.tasks.anomaly import ANOMALY, Anomaly
from pictolex.tasks.roc import RECALL_PERCENT, auroc, counts_by_level, counts_by_score, recall_at

_MOST_PICTURES, _MOST_KINDS, _MOST_DRAWN = 14, 100, 5


def comparison(methods: Iterable[Tested], sizes: Mapping[str, int]) -> dict[str, Any]:
    """Each method's figures and its ROC curve, averaged over the repeats."""
    figures, curves = Sheet(), {}
    for method, repeats, (normal,) in methods:
        each = [Anomaly(normal=normal).evaluate(own, [normal]).metrics for own in repeats]
        figures.append({"method": method} | {n: _mean(own[n] for own in each) for n in each[0]})
        counts = (counts_by_score(own["score"], own["label"] != normal) for own in repeats)
        curves[method] = FALSE_ALARMS, np.mean([recall_at(own, FALSE_ALARMS) for own in counts], 0)
    return {
        "inspection": figures,
        "roc": charts.lines(curves, "false alarms", "recall"),
        "recall_percent": RECALL_PERCENT,
    }


def details(tested: Tested, load: Load) -> dict[str, Any]:
    """Each kind of fault over all the repeats. Scores and pictures are the first repeat's."""
    (normal,), first = tested.classes, tested.repeats[0]
    labels, scores = first["label"], first["score"]
    names = sorted({label for own in tested.repeats for label in own["label"]} - {normal})
    kinds = Sheet(sorted((_kind_row(tested, name) for name in names), key=lambda row: row["auroc"]))
    is_faulty, is_rejected = labels != normal, first["predicted"] == ANOMALY
    groups = {normal: scores[~is_faulty]}
    if len(names) <= _MOST_DRAWN:
        groups |= {name: scores[labels == name] for name in names}
    else:
        groups[ANOMALY] = scores[is_faulty]
    rising = np.argsort(scores, kind="stable")
    misses = _listed(first, rising[(is_faulty & ~is_rejected)[rising]])
    alarms = _listed(first, rising[(~is_faulty & is_rejected)[rising]][::-1])
    shown = [own["sha256"] for own in misses[:_MOST_PICTURES] + alarms[:_MOST_PICTURES]]
    pictures = in_parallel(lambda image: thumbnail(load(image)), shown)
    return {
        "kinds": kinds,
        "most_kinds": _MOST_KINDS,
        "scores": charts.histograms(groups, "score", float(first["threshold"][0])),
        "misses": misses,
        "false_alarms": alarms,
        "most_pictures": _MOST_PICTURES,
        "pictures": dict(zip(shown, pictures, strict=True)),
    }


def lead_interval(first: Tested, second: Tested) -> tuple[float, float]:
    """The 95% interval of one method's lead in AUROC over another, on the same test images."""
    groups = [own["group"] for own in first.repeats]
    units, weights = resampled_weights(np.concatenate(groups))
    by_repeat = np.split(units, np.cumsum(list(map(len, groups)))[:-1])
    ahead, behind = (
        np.mean(
            [
                _resampled_aurocs(own, tested.classes[0], own_units, weights)
                for own, own_units in zip(tested.repeats, by_repeat, strict=True)
            ],
            axis=0,
        )
        for tested in (first, second)
    )
    return interval(ahead - behind)


def _resampled_aurocs(
    columns: Columns, normal: str, units: np.ndarray, weights: np.ndarray
) -> Sequence[float]:
    """A resample that lacks good or faulty images says nothing, and gets one half."""
    levels, is_faulty = (
        np.unique(columns["score"], return_inverse=True)[1],
        columns["label"] != normal,
    )
    each = (counts_by_level(levels, is_faulty, own[units]) for own in weights)
    return [auroc(counts) if counts.any(1).all() else 0.5 for counts in each]


def _kind_row(tested: Tested, name: str) -> dict[str, Any]:
    aurocs, found, images = [], [], set()
    for own in tested.repeats:
        if (is_kind := own["label"] == name).any():
            rows = is_kind | (own["label"] == tested.classes[0])
            aurocs.append(auroc(counts_by_score(own["score"][rows], is_kind[rows])))
            found.append(np.mean(own["predicted"][is_kind] == ANOMALY))
            images.update(own["sha256"][is_kind])
    return {
        "fault": name,
        "test_images": len(images),
        "auroc": _mean(aurocs),
        "recall": _mean(found),
    }


def _listed(columns: Columns, rows: np.ndarray) -> Sheet:
    return Sheet({n: columns[n][row] for n in ("path", "label", "score", "sha256")} for row in rows)


def _mean(values: Iterable[Any]) -> float:
    return float(np.mean(list(values)))
