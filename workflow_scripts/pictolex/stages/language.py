"""One language model for each class, as a classifier."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from pictolex.stages.base import Block, Classifier, Fitted, Record, Scorer, Table, Training, require

if TYPE_CHECKING:
    from pictolex.classifiers.evidence import Evidence

_MOST_WORDS, _MOST_CALIBRATING = 40_000_000, 3000


class Ngram(Classifier):
    """The class whose n-gram model finds the sentences likeliest wins. Scores are per word."""

    kind: Literal["ngram"] = "ngram"
    order: int = Field(default=2, ge=1, le=10)
    """The n of the n-grams."""
    smoothing: Literal["linear", "absolute", "katz", "witten-bell", "kneser-ney"] = "linear"
    """How probability is set aside for what training never saw."""
    pooling: float = Field(default=0, ge=0, lt=1)
    """The share of each probability that comes from one model of all the classes together."""
    calibrate: bool = False
    """Learn, from out-of-fold scores, how the models' per-word scores point to a class."""

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        require(
            all(block.form == "sentences" for block in blocks),
            "An n-gram model reads sentences. Set encoding.kind to sentences, or classifier.kind "
            "to svm.",
        )
        return tuple(block.branch + name for block in blocks for name in ("vocabulary", "topics"))

    @property
    def fit_rules(self) -> tuple[str, ...]:
        return ("training", "calibration") if self.calibrate else ("training",)

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        from pictolex.classifiers.calibration import fit_calibration
        from pictolex.classifiers.evidence import held_out_profiles

        typical = np.mean([_length(record, blocks) for record in training.records(slice(20))])
        rows = training.balanced_rows(int(_MOST_WORDS / (typical + 1)))
        records, labels, groups = (
            list(training.records(rows)),
            training.labels[rows],
            training.groups[rows],
        )
        sentences = {block.name: [record[block.name] for record in records] for block in blocks}
        fitters = {
            b.name: partial(self._fit_block, training, b, sentences[b.name], labels) for b in blocks
        }
        if rule == "calibration":
            profiles = [
                held_out_profiles(fitters[name], own, labels, groups)
                for name, own in sentences.items()
            ]
            used = np.isin(rows, training.balanced_rows(_MOST_CALIBRATING))
            return Table(*fit_calibration(np.hstack(profiles)[used], labels[used], groups[used]))

        parts, notes = zip(
            *(fit(np.arange(len(rows))).to_table() for fit in fitters.values()), strict=True
        )
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        sizes = [len(part["count"]) for part in parts]
        columns["block_index"] = np.repeat(np.arange(len(blocks), dtype=np.int32), sizes)
        return Table(columns, {"blocks": dict(zip(fitters, notes, strict=True))})

    def _fit_block(
        self, training: Training, block: Block, images: list, labels: np.ndarray, among: np.ndarray
    ) -> "Evidence":
        from pictolex.classifiers.evidence import Evidence

        settings = self.model_dump(include={"order", "smoothing", "pooling"})
        chosen, words = [images[row] for row in among], _words(training.fitted, block)
        return Evidence.fit(chosen, labels[among], len(training.classes), words, **settings)

    def evidence(self, table: Table, blocks: Sequence[Block]) -> list["Evidence"]:
        """The fitted models of each block."""
        from pictolex.classifiers.evidence import Evidence

        found = []
        for index, block in enumerate(blocks):
            rows = table.columns["block_index"] == index
            columns = {name: values[rows] for name, values in table.columns.items()}
            found.append(Evidence.from_table(columns, table.notes["blocks"][block.name]))
        return found

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        names = (block.name for block in blocks)
        models = list(zip(names, self.evidence(fitted["training"], blocks), strict=True))
        if not self.calibrate:
            return lambda records: np.mean(
                [[own(r[name]) for name, own in models] for r in records], 1
            )
        from pictolex.classifiers.calibration import calibrated

        score = calibrated(fitted["calibration"].columns, fitted["calibration"].notes)
        return lambda records: score(
            np.array(
                [np.concatenate([own.profile(r[name]) for name, own in models]) for r in records]
            )
        )


def _length(record: Record, blocks: Sequence[Block]) -> int:
    return sum(len(sentence) for block in blocks for sentence in record[block.name])


def _words(fitted: Fitted, block: Block) -> np.ndarray:
    """The closed vocabulary: the words that the noisy-word filter keeps, if it is on."""
    if topics := fitted.get(block.branch + "topics"):
        return np.flatnonzero(topics.columns["telling"])
    return np.arange(fitted[block.branch + "vocabulary"].notes["size"])
