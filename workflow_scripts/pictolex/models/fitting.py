"""The one loop that fits a method.

The loop only describes each step, and hands it to an executor. The estimator's executor runs the
step at once, in memory. The planner's makes a job of it, which Snakemake runs later.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from pictolex.core.folds import cross_validation
from pictolex.core.records import Record, Table
from pictolex.core.stage import Asset, Classifier, Stage
from pictolex.core.task import Task
from pictolex.core.training import Training
from pictolex.models.chain import Chain, Encodings, Load, Reader, joined
from pictolex.models.held_out import refitted
from pictolex.models.prediction import CALIBRATION
from pictolex.models.stored import Output, StoredRecords, StoredTable, loaded

Progress = Callable[[Iterator[Record], int], Iterator[Record]]
"""Passes on some records, of which it is told the number, and shows how far they have come."""


def _silent(records: Iterator[Record], total: int) -> Iterator[Record]:
    return records


@dataclass(frozen=True)
class FitStage:
    """Learn a stage's table."""

    rule: str
    stage: Stage
    reader: Reader
    tables: dict[str, StoredTable]

    def run(self, training: Training, load: Load, progress: Progress = _silent) -> Table:
        """The table, from these training images."""
        return self.stage.fit(_equipped(training, self.tables, self.reader, load, progress))


@dataclass(frozen=True)
class FitClassifier:
    """Learn one of a classifier's tables."""

    rule: str
    stage: Classifier
    reader: Encodings
    tables: dict[str, StoredTable]

    def run(self, training: Training, load: Load, progress: Progress = _silent) -> Table:
        """The table. If it makes the final scores, its notes get the task's calibration."""
        training, blocks = self.equipped(training, load, progress), self.reader.blocks
        table = self.stage.fit(self.rule, training, blocks)
        held_out = getattr(table, "held_out", None)
        if held_out is None and self.stage.fit_rules == (self.rule,):
            folds = cross_validation(training.strata, training.groups)
            held_out = refitted(self.stage, training, blocks, folds)
        if held_out is None:
            return table
        held_out = held_out._replace(strata=training.strata[held_out.rows])
        calibration = training.task.calibrate(held_out, training.class_sizes)
        return Table(table.columns, table.notes | {CALIBRATION: calibration})

    def equipped(self, training: Training, load: Load, progress: Progress = _silent) -> Training:
        """The training images as the classifier sees them."""
        return _equipped(training, self.tables, self.reader, load, progress)


@dataclass(frozen=True)
class StoreColumns:
    """Compute a stage's columns for each image, and keep them."""

    rule: str
    stage: Stage
    reader: Reader


class Executor(Protocol):
    """Runs or plans steps, and says where their results lie."""

    def load(self, asset: Asset) -> StoredTable: ...

    def fit(self, step: FitStage | FitClassifier) -> StoredTable: ...

    def store(self, step: StoreColumns, is_fitted: bool) -> StoredRecords:
        """Unless `is_fitted`, the columns are the same for every split."""


class Fit(NamedTuple):
    """A fitted method: each branch's chain, and the classifier's tables."""

    chains: dict[str, Chain]
    classifier: dict[str, StoredTable]


def fit_method(chains: dict[str, Chain], classifier: Classifier, executor: Executor) -> Fit:
    """Fill each chain with its tables and stored columns, and then fit the classifier."""
    for chain in chains.values():
        is_fitted = False
        for index, link in enumerate(chain.links):
            stage, wiring = link
            if isinstance(stage, Asset):
                chain.tables[stage.rule] = executor.load(stage)
            elif rule := wiring.fit_rule:
                is_fitted = True
                reader = chain.reader(wiring.fit_needs, end=index)
                step = FitStage(rule, stage, reader, chain.select(wiring.fit_tables))
                chain.tables[rule] = executor.fit(step)
            # Streamed features are too many to store, and so are their words.
            if wiring.rule and (wiring.blocks or not chain.extractor.streamed):
                columns = StoreColumns(wiring.rule, stage, chain.reader(link.gives, end=index + 1))
                chain.stores[wiring.rule] = executor.store(columns, is_fitted)
    return Fit(
        chains, {own.rule: executor.fit(own) for own in classifier_steps(chains, classifier)}
    )


def classifier_steps(chains: dict[str, Chain], classifier: Classifier) -> list[FitClassifier]:
    """The steps that fit a classifier on fitted chains."""
    encodings, tables = Encodings.of(chains), joined({b: own.tables for b, own in chains.items()})
    wanted = {name: tables[name] for name in classifier.tables(encodings.blocks) if name in tables}
    return [FitClassifier(rule, classifier, encodings, wanted) for rule in classifier.fit_rules]


def training_side(split: Output, task: Task) -> Training:
    """The training images of a stored split."""
    table = split.load()
    rows = table.columns["split"] == "train"
    images, labels, groups = (table.columns[name][rows] for name in ("sha256", "label", "group"))
    return Training(
        task, table.notes["classes"], images, labels, groups, tuple(table.notes["seed"])
    )


def _equipped(
    training: Training,
    tables: dict[str, StoredTable],
    reader: Reader | Encodings,
    load: Load,
    progress: Progress,
) -> Training:
    read = reader.open(load)
    return replace(training, fitted=loaded(tables), read=lambda own: progress(read(own), len(own)))
