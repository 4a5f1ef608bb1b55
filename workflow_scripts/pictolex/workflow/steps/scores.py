"""The study's result tables, gathered from its runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pictolex.core.stage import Table
from pictolex.workflow.context import Job

_FILTERS = {
    "distinct_regions": "The redundancy filter removed {:.1%} of the regions.",
    "topics": "The pLSA filter removed {:.1%} of the words.",
}


def all_splits(job: Job) -> None:
    """Each distinct split once."""
    runs = job.details["runs"]

    def parts() -> Iterator[dict[str, Any]]:
        for run, names in zip(runs, _names(runs, ["repeat"]), strict=True):
            yield _repeated(
                names, job.read(run["split"], ["path", "split", "label", "sha256"]).columns
            )

    job.write_parts(parts())


def all_predictions(job: Job) -> None:
    """Every run's answer for each of its test images."""
    runs, shown = job.details["runs"], ["path", "label", "predicted", "score", "blank", "sha256"]

    def parts() -> Iterator[dict[str, Any]]:
        for run, names in zip(runs, _names(runs, ["method", "repeat"]), strict=True):
            columns = job.read(run["prediction"], [*shown, "split"]).columns
            yield _repeated(
                names, {name: columns[name][columns["split"] == "test"] for name in shown}
            )

    job.write_parts(parts())


def scores(job: Job) -> None:
    """One row for each run. The notes sum up each method, for the screen and the report."""
    runs = job.details["runs"]
    rows, by_variant = [], defaultdict(list)
    for run in runs:
        table = job.read(run["prediction"], ["label", "predicted", "split", "blank", "sha256"])
        classes = table.notes["classes"]
        tested = confusions(table, "test")
        row = {
            "n_train": table.notes["n_train"],
            "n_test": int(tested.sum()),
            **_accuracies(tested),
        }
        if (trained := confusions(table, "train")).any():
            row |= {f"train_{name}": value for name, value in _accuracies(trained).items()}
        rows.append(row)
        blank = table.columns["sha256"][table.columns["blank"] & (table.columns["split"] == "test")]
        by_variant[run["method"], tuple(run["point"].items())].append(
            row | {"recalls": recalls(tested), "blank": blank}
        )
    summary = [
        {"method": method, "point": dict(point), **_summed_up(own, classes)}
        for (method, point), own in by_variant.items()
    ]
    columns = _name_columns(runs, ["method", "repeat"]) | {
        n: [row[n] for row in rows] for n in rows[0]
    }
    job.write(Table(columns, {"summary": summary}))


def confusions(prediction: Table, side: str) -> np.ndarray:
    """(true class, predicted class) counts on one side of a split."""
    number = {name: index for index, name in enumerate(prediction.notes["classes"])}
    rows, size = prediction.columns["split"] == side, len(number)
    pairs = zip(
        prediction.columns["label"][rows], prediction.columns["predicted"][rows], strict=True
    )
    cells = np.array([number[label] * size + number[guess] for label, guess in pairs], np.int64)
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def recalls(counts: np.ndarray) -> np.ndarray:
    """Each class's accuracy, or NaN if none of its images was tested."""
    totals = counts.sum(1)
    return counts.diagonal() / np.where(totals, totals, np.nan)


def filter_remarks(job: Job, steps: Iterable[str]) -> Iterator[str]:
    """How much the filters among some steps removed."""
    paths = set(steps)
    for rule, sentence in _FILTERS.items():
        tally: Counter[str] = Counter()
        for path in paths:
            if Path(path).parent.name == rule:
                tally.update(job.notes(path)["tally"])
        if tally:
            yield sentence.format(tally["removed"] / max(tally["regions"] + tally["words"], 1))


def _accuracies(counts: np.ndarray) -> dict[str, float]:
    return {
        "accuracy": counts.trace() / counts.sum(),
        "mean_class_accuracy": np.nanmean(recalls(counts)),
    }


def _summed_up(rows: Sequence[dict[str, Any]], classes: Sequence[str]) -> dict[str, Any]:
    by_repeat = np.array([row["recalls"] for row in rows])
    means, by_class = np.nanmean(by_repeat, axis=1), by_repeat.mean(0)
    worst = int(np.nanargmin(by_class))
    return {
        "repeats": means.tolist(),
        "mean": means.mean(),
        "spread": means.std(ddof=1) if len(means) > 1 else None,
        "worst_class": classes[worst],
        "n_train": rows[0]["n_train"],
        "n_test": rows[0]["n_test"],
        "blank": len({image for row in rows for image in row["blank"]}),
        "worst": by_class[worst],
        "guessing": 1 / np.isfinite(by_class).sum(),
    }


def _name_columns(runs: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, pa.Array]:
    """The columns that say which run a row belongs to: `keys`, and the swept settings."""
    columns = {key: [run[key] for run in runs] for key in keys}
    for name in dict.fromkeys(name for run in runs for name in run["point"]):
        values = [run["point"].get(name) for run in runs]
        kinds = {type(value) for value in values if value is not None}
        # A column has one type, so `C: [1, auto]` becomes text.
        mixed = len(kinds) > 1 and kinds != {int, float}
        columns[name] = [str(v) if mixed and v is not None else v for v in values]
    return {name: pa.array(values) for name, values in columns.items()}


def _names(runs: Sequence[dict[str, Any]], keys: Sequence[str]) -> Iterator[dict[str, pa.Scalar]]:
    columns = _name_columns(runs, keys)
    return ({name: values[row] for name, values in columns.items()} for row in range(len(runs)))


def _repeated(names: dict[str, pa.Scalar], columns: dict[str, Any]) -> dict[str, Any]:
    return {name: pa.repeat(value, len(columns["path"])) for name, value in names.items()} | columns
