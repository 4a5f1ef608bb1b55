"""The report's part on keywords: each one's precision and recall, and the surest mistakes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.core.records import Columns
from pictolex.data.keywords import keywords_of
from pictolex.models.chain import Load
from pictolex.report import charts
from pictolex.report.bootstrap import interval, resampled_weights
from pictolex.report.exhibits import Sheet
from pictolex.report.pictures import thumbnail
from pictolex.report.results import Tested
from pictolex.report.survey import MOST_CLASSES
from pictolex.tasks.keywords.precision import Counts, average_precision, precision_at
from pictolex.tasks.multilabel import Multilabel, keyword_arrays

_MOST_MISTAKES = 14
_RECALLS = np.linspace(0, 1, 51)
_RESAMPLED_NUMBERS = 10**8  # Resamples times images times keywords: about a second of work.


def comparison(methods: Iterable[Tested], sizes: Mapping[str, int]) -> dict[str, Any]:
    """The F1 of the decisions, and the keywords' mean precision at each recall."""
    decisions, curves = Sheet(), {}
    for method, repeats, _ in methods:
        metrics = [Multilabel().evaluate(own, _scored(own)).metrics for own in repeats]
        means = {name: np.mean([own[name] for own in metrics]) for name in ("micro_f1", "macro_f1")}
        decisions.append({"method": method, **means})
        each = [precision_at(_RECALLS, truth, scores) for _, _, truth, _, scores in _tests(repeats)]
        curves[method] = _RECALLS, np.mean(each, axis=0)
    return {"f1": decisions, "precision": charts.lines(curves, "recall", "precision")}


def details(tested: Tested, load: Load) -> dict[str, Any]:
    """One method's keywords, the hardest first, and its surest mistakes."""
    by_keyword = defaultdict(list)
    for name, *arrays in _tests(tested.repeats):
        by_keyword[name].append(arrays)
    rows = (_keyword_row(name, own) for name, own in sorted(by_keyword.items()))
    mistakes = _mistakes(tested.repeats)
    return {
        "keywords": Sheet(sorted(rows, key=lambda row: row["average_precision"])),
        "most_keywords": MOST_CLASSES,
        "mistakes": Sheet(mistakes.values()),
        "pictures": list(in_parallel(lambda image: thumbnail(load(image)), mistakes)),
    }


def lead_interval(first: Tested, second: Tested) -> tuple[float, float]:
    """The 95% interval of one method's lead over another, on the same test images."""
    groups = np.concatenate([own["group"] for own in first.repeats])
    resamples = np.clip(_RESAMPLED_NUMBERS // (len(groups) * len(first.classes)), 100, 1000)
    units, weights = resampled_weights(groups, resamples)
    by_repeat = np.split(units, np.cumsum([len(own["group"]) for own in first.repeats])[:-1])

    def mean_precision(predictions: Columns, own_units: np.ndarray) -> np.ndarray:
        drawn = weights[:, own_units]
        each = [average_precision(has, own, drawn) for *_, has, _, own in _tests([predictions])]
        return np.nansum(each, axis=0) / np.maximum(np.isfinite(each).sum(0), 1)

    one, other = (list(map(mean_precision, own.repeats, by_repeat)) for own in (first, second))
    return interval(np.subtract(one, other).mean(0))


def _scored(predictions: Columns) -> list[str]:
    """The keywords of one repeat. A very rare one may have had no training image in it."""
    return [name.removeprefix("score:") for name in predictions if name.startswith("score:")]


def _tests(repeats: Sequence[Columns]) -> Iterator[tuple[Any, ...]]:
    """For each repeat and tested keyword: its name, the images, the truth, decisions and scores."""
    for own in repeats:
        truth, given, scores = keyword_arrays(own, names := _scored(own))
        for at in np.flatnonzero(truth.any(0)).tolist():
            yield names[at], own["sha256"], truth[:, at], given[:, at], scores[:, at]


def _keyword_row(name: str, repeats: Sequence[Sequence[np.ndarray]]) -> dict[str, Any]:
    images, truth, given, _ = map(np.concatenate, zip(*repeats, strict=True))
    counts = Counts.of(truth, given)
    return {
        "keyword": name,
        "test_images": len(set(images[truth])),
        "average_precision": np.mean([average_precision(has, own) for _, has, _, own in repeats]),
        "precision": counts.precision if counts.given else None,
        "recall": counts.recall,
        "f1": counts.f1,
    }


def _mistakes(repeats: Sequence[Columns]) -> dict[str, dict[str, str]]:
    """By hash, the images whose wrong set of keywords was the likeliest."""
    names = ("probability", "sha256", "path", "label", "predicted")
    found: list[tuple[Any, ...]] = []
    for own in repeats:
        found += zip(*(own[name][own["label"] != own["predicted"]] for name in names), strict=True)
    mistakes: dict[str, dict[str, str]] = {}
    for _, image, path, label, predicted in sorted(found, reverse=True):
        true, given = set(keywords_of(label)), set(keywords_of(predicted))
        differences = {"missed": true - given, "added": given - true}
        row = {name: "; ".join(sorted(own)) for name, own in differences.items()}
        mistakes.setdefault(image, {"path": path, "label": label, **row})
        if len(mistakes) == _MOST_MISTAKES:
            break
    return mistakes
