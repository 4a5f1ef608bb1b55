"""One language model for each class, as a classifier."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from pictolex.stages.base import Block, Classifier, Fitted, Record, Scorer, Table, Training, require

if TYPE_CHECKING:
    from pictolex.classifiers.evidence import Evidence

_MOST_WORDS = 60_000_000


class Ngram(Classifier):
    """The class whose n-gram model finds an image's sentences likeliest wins. Scores are per word."""

    kind: Literal["ngram"] = "ngram"
    order: int = Field(2, ge=1, le=10)
    """The n of the n-grams."""
    smoothing: Literal["linear", "absolute", "katz", "witten-bell", "kneser-ney"] = "linear"
    """How probability is set aside for what training never saw."""
    pooling: float = Field(0, ge=0, lt=1)
    """The share of each probability that comes from one model of all the classes together."""
    calibrate: bool = False
    """Weigh the models' scores by a logistic regression, fitted on out-of-fold scores."""

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        require(
            all(block.form == "sentences" for block in blocks),
            "An n-gram model reads sentences. Set encoding.kind to sentences, or classifier.kind "
            "to svm.",
        )
        return tuple(block.branch + name for block in blocks for name in ("vocabulary", "topics"))

    def fit(self, training: Training, blocks: Sequence[Block]) -> Table:
        from pictolex.classifiers.evidence import Evidence, calibration, held_out_evidence

        typical = np.mean([_length(record, blocks) for record in training.records(slice(20))])
        rows = training.balanced_rows(int(_MOST_WORDS / (typical + 1)))
        records, labels = list(training.records(rows)), training.labels[rows]
        settings = self.model_dump(include={"order", "smoothing", "pooling"})
        parts, notes, held_out = [], {}, []
        for block in blocks:
            images, words = [r[block.name] for r in records], _words(training.fitted, block)

            def fit_on(
                among: np.ndarray, images: list = images, words: np.ndarray = words
            ) -> Evidence:
                chosen = [images[row] for row in among]
                return Evidence.fit(chosen, labels[among], len(training.classes), words, **settings)

            columns, notes[block.name] = fit_on(np.arange(len(rows))).to_table()
            parts.append(columns)
            if self.calibrate:
                held_out.append(held_out_evidence(fit_on, images, labels, training.groups[rows]))

        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        sizes = [len(part["count"]) for part in parts]
        columns["block_index"] = np.repeat(np.arange(len(blocks), dtype=np.int32), sizes)
        extra: dict[str, Any] = {"blocks": notes}
        if self.calibrate:
            weights, bias = calibration(np.hstack(held_out), labels)
            extra["calibration"] = {"weights": weights.tolist(), "bias": bias.tolist()}
        return Table(columns, extra)

    def evidence(self, table: Table, blocks: Sequence[Block]) -> list["Evidence"]:
        """The fitted models of each block."""
        from pictolex.classifiers.evidence import Evidence

        found = []
        for index, block in enumerate(blocks):
            rows = table.columns["block_index"] == index
            columns = {name: values[rows] for name, values in table.columns.items()}
            found.append(Evidence.from_table(columns, table.notes["blocks"][block.name]))
        return found

    def prepare(self, table: Table, blocks: Sequence[Block]) -> Scorer:
        from pictolex.classifiers.evidence import centred

        models = dict(zip((b.name for b in blocks), self.evidence(table, blocks), strict=True))
        calibration = {name: np.array(v) for name, v in table.notes.get("calibration", {}).items()}

        def score(record: Record) -> np.ndarray:
            per_word = [evidence(record[name]) for name, evidence in models.items()]
            if not calibration:
                return np.mean(per_word, axis=0)
            features = np.concatenate([centred(scores) for scores in per_word])
            return (calibration["weights"] * features).sum(1) + calibration["bias"]

        return lambda records: np.array([score(record) for record in records])


def _length(record: Record, blocks: Sequence[Block]) -> int:
    return sum(len(sentence) for block in blocks for sentence in record[block.name])


def _words(fitted: Fitted, block: Block) -> np.ndarray:
    """The closed vocabulary: the words that the noisy-word filter keeps, if it is on."""
    if topics := fitted.get(block.branch + "topics"):
        return np.flatnonzero(topics.columns["telling"])
    return np.arange(fitted[block.branch + "vocabulary"].notes["size"])
