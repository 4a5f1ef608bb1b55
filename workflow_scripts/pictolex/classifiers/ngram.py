"""One language model for each class, as a classifier."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from pictolex.classifiers.correction import corrected, corrected_factors
from pictolex.core.errors import require
from pictolex.core.folds import cross_validation, fold_masks
from pictolex.core.records import Block, Fitted, Record, Table
from pictolex.core.stage import Classifier, Factors, Scorer, Trained
from pictolex.core.training import Training

if TYPE_CHECKING:
    from pictolex.classifiers.language.scorer import NgramScorer

    Models = Mapping[str, NgramScorer]

_MOST_WORDS, _MOST_HELD_OUT = 40_000_000, 3000
# With more, calibration would see under three images of each class, and lose to the plain scores.
_MOST_CALIBRATED_CLASSES = _MOST_HELD_OUT // 3
_WITHOUT_FOR_EACH_WITH = 4
_UNCALIBRATED = Table({"profile": np.empty(0), "coefficient_by_class": np.empty(0)})


class Ngram(Classifier):
    """The class whose n-gram model finds the sentences likeliest wins. Scores are per word.

    A keyword's score is the likelihood ratio of two models: of the images with it, and without it.
    """

    kind: Literal["ngram"] = "ngram"
    order: int = Field(default=2, ge=1, le=10)
    """The n of the n-grams."""
    smoothing: Literal["linear", "absolute", "katz", "witten-bell", "kneser-ney"] = "linear"
    """How probability is set aside for what training never saw."""
    pooling: float = Field(default=0, ge=0, lt=1)
    """The share of each probability that comes from one model of all the classes together."""
    calibrate: bool = False
    """Learn, from out-of-fold scores, how the models' per-word scores point to a class."""
    balanced: bool = True
    """Make every class count alike, however few images it has."""

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        require(
            all(block.form == "sentences" for block in blocks),
            "An n-gram model reads sentences. Set encoding.kind to sentences, in every branch "
            "(`join: false` removes the others), or classifier.kind to svm.",
        )
        return tuple(block.branch + name for block in blocks for name in ("vocabulary", "topics"))

    @property
    def fit_rules(self) -> tuple[str, ...]:
        return ("training", "calibration") if self.calibrate else ("training",)

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        typical = np.mean([_length(record, blocks) for record in training.records(slice(20))])
        if training.task.has_keywords:  # An image is then counted in several models.
            typical *= max(training.targets.sum(1).mean(), 1) * (1 + _WITHOUT_FOR_EACH_WITH)
        used = training.balanced_rows(int(_MOST_WORDS / (typical + 1)))
        training = training.subset(used)
        records = list(training.records())
        calibrates = self.calibrate and len(training.classes) <= _MOST_CALIBRATED_CLASSES
        if rule == "training":
            table = self._models_table(training, blocks, records, is_last=not calibrates)
        elif calibrates:
            table = self._calibration(training, blocks, records)
        else:
            return _UNCALIBRATED
        own = table.held_out
        return replace(table, held_out=own and own._replace(rows=used[own.rows]))

    def _models_table(
        self, training: Training, blocks: Sequence[Block], records: Sequence[Record], is_last: bool
    ) -> Trained:
        """Unless `is_last`, the calibration makes the final scores, and so the held-out ones."""
        models = self._fit_models(training, blocks, records, np.arange(len(training)))
        parts, notes = zip(*(own.to_table() for own in models.values()), strict=True)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        lengths = [len(part["count"]) for part in parts]
        columns["block_index"] = np.repeat(np.arange(len(blocks), dtype=np.int32), lengths)
        correction, held_out = {}, None
        if is_last:
            sizes, folds = training.class_sizes, cross_validation(training.strata, training.groups)
            corrects = self.balanced and training.task.needs_correction(sizes)
            if not corrects:  # Each fold costs a fit, and probabilities need only so many images.
                enough = training.task.calibration_images
                folds = folds[: 1 + np.searchsorted(np.cumsum(list(map(sum, folds))), enough)]
            rows, scores = self._held_out(training, blocks, records, folds, _mean_score)
            worded = np.array([_length(records[row], blocks) > 0 for row in rows], bool)
            scores = scores[worded].reshape(-1, len(training.classes))
            held_out = training.held_out(rows[worded], scores)
            if corrects:
                correction = training.task.correction(held_out, sizes)
                held_out = held_out._replace(scores=corrected(scores, correction))
        by_block = dict(zip(models, notes, strict=True))
        return Trained(columns, {"blocks": by_block, "correction": correction}, held_out)

    def _calibration(
        self, training: Training, blocks: Sequence[Block], records: Sequence[Record]
    ) -> Trained:
        from pictolex.classifiers.language.calibration import fit_calibration

        # Every class needs a profile, so even a class's only image is held out.
        folds = fold_masks(training.strata, training.groups)
        rows, profiles = self._held_out(training, blocks, records, folds, _profile)
        columns, notes, held_out = fit_calibration(profiles, training.subset(rows), self.balanced)
        return Trained(columns, notes, held_out._replace(rows=rows[held_out.rows]))

    def _held_out(
        self,
        training: Training,
        blocks: Sequence[Block],
        records: Sequence[Record],
        folds: Sequence[np.ndarray],
        describe: Callable[["Models", Record], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """A sample of rows, each described by models that saw neither it nor its group."""
        from pictolex.compute.threads import in_parallel

        wanted = training.balanced_rows(_MOST_HELD_OUT)

        def one_fold(held: np.ndarray) -> dict[int, np.ndarray]:
            models = self._fit_models(training, blocks, records, np.flatnonzero(~held))
            return {row: describe(models, records[row]) for row in wanted[held[wanted]].tolist()}

        found = {row: own for fold in in_parallel(one_fold, folds) for row, own in fold.items()}
        return np.array(sorted(found), int), np.array([found[row] for row in sorted(found)])

    def _fit_models(
        self,
        training: Training,
        blocks: Sequence[Block],
        records: Sequence[Record],
        rows: np.ndarray,
    ) -> "Models":
        from pictolex.classifiers.language.scorer import NgramScorer

        targets = training.targets[rows]
        without = _without(targets) if training.task.has_keywords else None
        return {
            block.name: NgramScorer.fit(
                [records[row][block.name] for row in rows],
                targets,
                _words(training.fitted, block),
                without=without,
                **self.model_dump(include={"order", "smoothing", "pooling"}),
            )
            for block in blocks
        }

    def scorers(self, table: Table, blocks: Sequence[Block]) -> list["NgramScorer"]:
        """The fitted models of each block."""
        from pictolex.classifiers.language.scorer import NgramScorer

        found = []
        for index, block in enumerate(blocks):
            rows = table.columns["block_index"] == index
            columns = {name: values[rows] for name, values in table.columns.items()}
            found.append(NgramScorer.from_table(columns, table.notes["blocks"][block.name]))
        return found

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        table, calibration = fitted["training"], fitted.get("calibration", _UNCALIBRATED)
        models = dict(zip((b.name for b in blocks), self.scorers(table, blocks), strict=True))
        if not len(calibration.columns["profile"]):
            return lambda records: corrected(
                np.array([_mean_score(models, record) for record in records]),
                table.notes.get("correction"),
            )
        from pictolex.classifiers.language.calibration import calibrated

        score = calibrated(calibration.columns, calibration.notes)
        return lambda records: score(np.array([_profile(models, record) for record in records]))

    def factors(self, fitted: Fitted, blocks: Sequence[Block]) -> Factors:
        """Each word's share of the models' own scores. A calibration is not a sum over words."""
        table = fitted["training"]
        models = dict(zip(blocks, self.scorers(table, blocks), strict=True))

        def factors(record: Record, block: Block) -> np.ndarray:
            scores = models[block].word_scores(record[block.name])
            shares = scores / (max(scores.shape[1], 1) * len(blocks))
            return corrected_factors(shares, table.notes.get("correction"))

        return factors


def _without(targets: np.ndarray) -> np.ndarray:
    """(images, keywords): the images that stand for each keyword's absence.

    They are limited, since a model of far more images is better at everything, which would swamp
    the ratio. Hashes are random, so the first are a fair sample.
    """
    most = _WITHOUT_FOR_EACH_WITH * np.maximum(targets.sum(0), 1)
    return ~targets & (np.cumsum(~targets, axis=0) <= most)


def _mean_score(models: "Models", record: Record) -> np.ndarray:
    return np.mean([own(record[name]) for name, own in models.items()], 0)


def _profile(models: "Models", record: Record) -> np.ndarray:
    return np.concatenate([own.score_features(record[name]) for name, own in models.items()])


def _length(record: Record, blocks: Sequence[Block]) -> int:
    return sum(len(sentence) for block in blocks for sentence in record[block.name])


def _words(fitted: Fitted, block: Block) -> np.ndarray:
    """The closed vocabulary: the words that the noisy-word filter keeps, if it is on."""
    if topics := fitted.get(block.branch + "topics"):
        return np.flatnonzero(topics.columns["telling"])
    return np.arange(fitted[block.branch + "vocabulary"].notes["size"])
