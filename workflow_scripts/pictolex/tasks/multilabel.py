"""Any number of keywords for each image: each is given or withheld on its own."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.records import Columns
from pictolex.core.task import Calibration, Evaluation, HeldOut, Task
from pictolex.core.training import Training
from pictolex.data.keyword_split import draw_keyword_split
from pictolex.data.keywords import all_keywords, join_keywords, keyword_matrix
from pictolex.data.split import check_folds
from pictolex.tasks.keywords.precision import Counts, average_precisions, chance_precision
from pictolex.tasks.keywords.thresholds import fit_thresholds, log_odds, margins, sigmoid


class Multilabel(Task):
    """Any number of keywords for each image."""

    kind: Literal["multilabel"] = "multilabel"
    meaning: ClassVar = "any number of keywords for each image"
    noun: ClassVar = "keyword"
    headline: ClassVar = "mean_average_precision"
    title: ClassVar = "mean average precision"
    compared: ClassVar = ("fisher", "deep")
    trained: ClassVar = "deep"
    presets: ClassVar = {"deep": "peaks"}
    flags_novelty: ClassVar = False
    has_keywords: ClassVar = True

    def check(self, labels: Sequence[str], sides: Sequence[str]) -> None:
        _check_variety([own for own, side in zip(labels, sides, strict=True) if side != "test"])

    def check_split(self, labels: Sequence[str], sides: Sequence[str], split: Any) -> None:
        check_folds(any(sides), split.folds)

    def draw_split(self, catalogue: Columns, **split: Any) -> np.ndarray:
        return draw_keyword_split(catalogue, **split)

    def training_rows(self, catalogue: Columns) -> np.ndarray:
        usable = (catalogue["status"] == "ok") & (catalogue["given_split"] != "test")
        _check_variety(catalogue["label"][usable].tolist(), "usable ")
        return usable

    def classes(self, labels: Sequence[str] | np.ndarray) -> list[str]:
        return all_keywords(labels)

    def targets(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return keyword_matrix(labels, classes)

    def strata(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Each image's rarest keyword. Those with none come after the last."""
        targets = self.targets(labels, classes)
        rarest_first = np.argsort(targets.sum(0), kind="stable")
        rarest = rarest_first[targets[:, rarest_first].argmax(1)]
        return np.where(targets.any(1), rarest, len(classes))

    def quality(self, held_out: HeldOut) -> float:
        precisions = average_precisions(held_out.targets, held_out.scores)
        return float(np.nansum(precisions) / max(held_out.targets.any(0).sum(), 1))

    def calibrate(self, held_out: HeldOut, sizes: np.ndarray) -> Calibration:
        """A sample of a large set favours rare keywords, so each image stands for its stratum."""
        weights = np.ones(len(held_out.rows))
        if (strata := held_out.strata) is not None:
            weights = sizes[strata] / np.bincount(strata)[strata]
        return fit_thresholds(held_out.scores.astype(np.float64), held_out.targets, weights)

    def probabilities(self, scores: np.ndarray, calibration: Calibration) -> np.ndarray:
        return sigmoid(log_odds(scores, calibration))

    def decide(
        self, scores: np.ndarray, classes: Sequence[str], calibration: Calibration
    ) -> Columns:
        """`score` is the margin of the closest decision. `probability` is that all are right."""
        above, names = margins(scores, calibration), np.array(classes, object)
        return {
            "predicted": np.array([join_keywords(names[own]) for own in above >= 0], object),
            "score": np.abs(above).min(1),
            "probability": _probability_of(above >= 0, scores, calibration),
        }

    def audit(self, held_out: HeldOut, training: Training) -> Columns:
        calibration = self.calibrate(held_out, training.class_sizes)
        return {
            "suggested": self.decide(held_out.scores, training.classes, calibration)["predicted"],
            "probability": _probability_of(held_out.targets, held_out.scores, calibration),
        }

    def evaluate(self, predictions: Mapping[str, np.ndarray], classes: Sequence[str]) -> Evaluation:
        """The means are over the keywords that some of these images have."""
        truth, given, scores = keyword_arrays(predictions, classes)
        counts, tested = Counts.of(truth, given), np.flatnonzero(truth.any(0))
        precisions = average_precisions(truth[:, tested], scores[:, tested])
        metrics = {
            self.headline: precisions.mean(),
            "micro_f1": counts.micro_f1,
            "macro_f1": counts.f1[tested].mean(),
        }
        by_class = dict(zip((classes[at] for at in tested.tolist()), precisions, strict=True))
        return Evaluation(
            metrics, by_class, chance_precision(counts.true[tested], len(truth)).mean()
        )


def keyword_arrays(
    predictions: Mapping[str, np.ndarray], classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From a prediction table: the true keywords, those given, and the scores, by image."""
    truth, given = (keyword_matrix(predictions[name], classes) for name in ("label", "predicted"))
    return truth, given, np.column_stack([predictions[f"score:{name}"] for name in classes])


def _probability_of(chosen: np.ndarray, scores: np.ndarray, calibration: Calibration) -> np.ndarray:
    """That each image has just the `chosen` keywords, if keywords are independent."""
    return sigmoid(np.where(chosen, 1, -1) * log_odds(scores, calibration)).prod(1)


def _check_variety(labels: Sequence[str], kind: str = "") -> None:
    if not any(labels):
        raise InputError(
            f"No {kind}training image has a keyword. Fill them in, or name their column in a study "
            "file, as in `columns: {labels: tags}`."
        )
    if len(set(labels)) < 2:
        raise InputError(
            f"Every {kind}training image has the same keywords, {labels[0]!r}. A keyword is learnt "
            "from images with it and without it, so add some of those."
        )
