"""The study's result tables, gathered from its runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pictolex.core.records import Table
from pictolex.core.task import Evaluation, Task
from pictolex.models.stored import Output
from pictolex.report.results import RunResults, on_side
from pictolex.workflow.jobs import Step

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


class Draw(NamedTuple):
    """One split, and the swept settings that led to it."""

    point: dict[str, Any]
    repeat: int
    split: Output


class _Gathering(Step):
    """A table with rows from every run. `recorded` are the settings of those runs."""

    recorded: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return self.recorded


@dataclass(frozen=True)
class AllSplits(_Gathering):
    """Each distinct split once."""

    draws: tuple[Draw, ...]
    recorded: dict[str, Any]

    @classmethod
    def of(cls, runs: Sequence[RunResults], recorded: dict[str, Any]) -> "AllSplits":
        """From runs, of which many share a split."""
        draws = {}
        for run in runs:
            point = {name: value for name, value in run.point.items() if name.startswith("split.")}
            draws[str(point), run.repeat, run.split] = Draw(point, run.repeat, run.split)
        return cls(tuple(draws.values()), recorded)

    def run(self, context: "Context") -> None:
        shown = ["path", "split", "label", "sha256"]
        tables = (draw.split.load(shown).columns for draw in self.draws)
        context.write_parts(_named(tables, self.draws, ["repeat"]))


@dataclass(frozen=True)
class AllPredictions(_Gathering):
    """Every run's answer for each of its test images."""

    runs: tuple[RunResults, ...]
    recorded: dict[str, Any]

    def run(self, context: "Context") -> None:
        def shown(run: RunResults) -> dict[str, Any]:
            columns = on_side(run.prediction.load(), "test")
            names = [n for n in columns if n not in ("sha256", "split", "group") and ":" not in n]
            return {name: columns[name] for name in (*names, "sha256")}

        context.write_parts(_named(map(shown, self.runs), self.runs, ["method", "repeat"]))


@dataclass(frozen=True)
class Scores(_Gathering):
    """One row for each run. The notes sum up each variant, for the screen and the report."""

    task: Task
    runs: tuple[RunResults, ...]
    recorded: dict[str, Any]

    def run(self, context: "Context") -> None:
        rows, by_variant = [], defaultdict(list)
        for run in self.runs:
            table = run.prediction.load()
            classes, tested = table.notes["classes"], on_side(table, "test")
            evaluation = self.task.evaluate(tested, classes)
            counts = {"n_train": table.notes["n_train"], "n_test": len(tested["label"])}
            rows.append(counts | evaluation.metrics)
            if len((trained := on_side(table, "train"))["label"]):
                metrics = self.task.evaluate(trained, classes).metrics
                rows[-1] |= {f"train_{name}": value for name, value in metrics.items()}
            blank = set(tested["sha256"][tested["blank"]])
            by_variant[run.method, tuple(run.point.items())].append((evaluation, counts, blank))
        summary = [
            {"method": method, "point": dict(point), **self._summed_up(*zip(*own, strict=True))}
            for (method, point), own in by_variant.items()
        ]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        names = _name_columns(self.runs, ["method", "repeat"])
        context.write(Table(names | columns, {"summary": summary}))

    def _summed_up(
        self, evaluations: Sequence[Evaluation], counts: Sequence[dict], blanks: Sequence[set]
    ) -> dict[str, Any]:
        headlines = np.array([own.metrics[self.task.headline] for own in evaluations])
        by_class = defaultdict(list)
        for evaluation in evaluations:
            for name, value in evaluation.by_class.items():
                by_class[name].append(value)
        worst, worst_class = min((np.mean(values), name) for name, values in by_class.items())
        return counts[0] | {
            "repeats": headlines.tolist(),
            "mean": headlines.mean(),
            "spread": headlines.std(ddof=1) if len(headlines) > 1 else None,
            "worst_class": worst_class,
            "worst": worst,
            "blank": len(set().union(*blanks)),
            "guessing": np.mean([own.chance for own in evaluations]),
        }


def _name_columns(runs: Sequence[RunResults | Draw], keys: Sequence[str]) -> dict[str, Any]:
    """The columns that say which run a row belongs to: `keys`, and the swept settings."""
    import pyarrow as pa

    columns = {key: [getattr(run, key) for run in runs] for key in keys}
    for name in dict.fromkeys(name for run in runs for name in run.point):
        values = [run.point.get(name) for run in runs]
        kinds = {type(value) for value in values if value is not None}
        # A column has one type, so `C: [1, auto]` becomes text.
        mixed = len(kinds) > 1 and kinds != {int, float}
        columns[name] = [str(v) if mixed and v is not None else v for v in values]
    return {name: pa.array(values) for name, values in columns.items()}


def _named(
    tables: Iterator[dict[str, Any]], runs: Sequence[RunResults | Draw], keys: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Each run's table, with the columns that name the run in front."""
    import pyarrow as pa

    names = _name_columns(runs, keys)
    for row, table in enumerate(tables):
        yield {name: pa.repeat(own[row], len(table["path"])) for name, own in names.items()} | table
