"""One label for each image: the class with the highest score wins."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from pictolex.core.errors import InputError, format_list
from pictolex.core.records import Columns
from pictolex.core.task import Calibration, Evaluation, HeldOut, Task
from pictolex.core.training import Training
from pictolex.tasks.balancing import fit_correction, is_uneven
from pictolex.tasks.long_tail import draw_without_small, large_classes
from pictolex.tasks.temperature import fit_temperature, softmax_with_temperature

_MOST_VOTERS = 5000


class Classification(Task):
    """One label for each image."""

    kind: Literal["classification"] = "classification"
    meaning: ClassVar = "one label for each image"
    headline: ClassVar = "mean_class_accuracy"
    title: ClassVar = "mean per-class accuracy"
    compared: ClassVar = ("bow", "pouches", "sentences", "fisher", "deep")
    trained: ClassVar = "fisher"
    calibration_images: ClassVar = 200

    def check(self, labels: Sequence[str], sides: Sequence[str]) -> None:
        if len(names := set(labels)) < 2:
            raise InputError(
                f"There is only one class, {names.pop()!r}, and at least two are needed. Check "
                "`classes`, and that `images` is the folder right above the class folders."
            )
        trained = {label for label, side in zip(labels, sides, strict=True) if side != "test"}
        if len(trained) == 1:
            raise InputError(
                f"The training side has only one class, {trained.pop()!r}, as in a set for anomaly "
                "detection. Classification needs training images of at least two."
            )
        if untrained := sorted(names - trained):
            raise InputError(
                f"These classes are only on the test side: {format_list(untrained)}. Give them "
                "training images, spelt the same, or choose the others with `classes`."
            )

    def check_split(self, labels: Sequence[str], sides: Sequence[str], split: Any) -> None:
        large_classes(labels, sides, train=split.train, folds=split.folds)

    def draw_split(self, catalogue: Columns, **split: Any) -> np.ndarray:
        return draw_without_small(catalogue, **split)

    def training_rows(self, catalogue: Columns) -> np.ndarray:
        usable = (catalogue["status"] == "ok") & (catalogue["given_split"] != "test")
        if lost := sorted(set(catalogue["label"]) - set(catalogue["label"][usable])):
            raise InputError(
                f"No usable image is left in {format_list(lost)}: all are unreadable or have "
                "copies under other labels. Replace them, or choose the others with `classes`."
            )
        return usable

    def classes(self, labels: Sequence[str] | np.ndarray) -> list[str]:
        return sorted(set(labels))

    def targets(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return self.strata(labels, classes)[:, None] == np.arange(len(classes))

    def strata(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return _numbers(labels, classes)

    def weights(self, strata: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return len(strata) / (len(classes) * np.bincount(strata)[strata])

    def needs_correction(self, sizes: np.ndarray) -> bool:
        return is_uneven(sizes)

    def correction(self, held_out: HeldOut, sizes: np.ndarray) -> dict[str, list[float]]:
        return fit_correction(held_out.scores, held_out.targets.argmax(1), sizes)

    def quality(self, held_out: HeldOut) -> float:
        return soft_accuracy(held_out.scores, held_out.targets.argmax(1))

    def calibrate(self, held_out: HeldOut, sizes: np.ndarray) -> Calibration:
        return fit_temperature(held_out.scores, held_out.targets.argmax(1), sizes)

    def probabilities(self, scores: np.ndarray, calibration: Calibration) -> np.ndarray:
        return softmax_with_temperature(scores, calibration)

    def decide(
        self, scores: np.ndarray, classes: Sequence[str], calibration: Calibration
    ) -> Columns:
        """`score` is the winner's margin over the runner-up. Of equal scores, the first wins."""
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        winners = np.array(classes, object)[scores.argmax(1)]
        decisions = {"predicted": winners, "score": (first - second).astype(np.float64)}
        if calibration:
            decisions["probability"] = self.probabilities(scores, calibration).max(1)
        return decisions

    def audit(self, held_out: HeldOut, training: Training) -> Columns:
        from pictolex.tasks.confusion import with_usual_confusions

        plain = self.probabilities(held_out.scores, self.calibrate(held_out, training.class_sizes))
        voters = training.balanced_rows(_MOST_VOTERS)
        probabilities = with_usual_confusions(plain, held_out.targets, training.groups, voters)
        suggested = np.array(training.classes, object)[probabilities.argmax(1)]
        return {"suggested": suggested, "probability": probabilities[held_out.targets]}

    def maps(self, evidence: np.ndarray) -> np.ndarray:
        """What a place adds to every class's score alike speaks for none of them."""
        return evidence - evidence.mean(0)

    def evaluate(self, predictions: Mapping[str, np.ndarray], classes: Sequence[str]) -> Evaluation:
        counts = confusions(predictions, classes)
        tested = np.flatnonzero(counts.any(1))
        recalls = counts.diagonal()[tested] / counts.sum(1)[tested]
        metrics = {"accuracy": counts.trace() / counts.sum(), self.headline: recalls.mean()}
        by_class = {classes[c]: recall for c, recall in zip(tested.tolist(), recalls, strict=True)}
        return Evaluation(metrics, by_class, 1 / len(tested))


def confusions(predictions: Mapping[str, np.ndarray], classes: Sequence[str]) -> np.ndarray:
    """(true class, predicted class) counts."""
    truth, guesses = (_numbers(predictions[name], classes) for name in ("label", "predicted"))
    size = len(classes)
    return np.bincount(truth * size + guesses, minlength=size * size).reshape(size, size)


def soft_accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    """Mean per-class accuracy, with partial credit near the boundary.

    Plain accuracy moves in steps and ties, which on a small set makes the choice a matter of luck.
    """
    if not len(labels):
        return 0.0
    rows = np.arange(len(labels))
    rivals = scores.copy()
    rivals[rows, labels] = -np.inf
    width = 0.5 * (scores - scores.mean(1, keepdims=True)).std() + 1e-12
    credit = 0.5 + 0.5 * np.tanh((scores[rows, labels] - rivals.max(1)) / width)
    counts = np.bincount(labels)
    return float(np.mean(np.bincount(labels, credit)[counts > 0] / counts[counts > 0]))


def _numbers(labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    number = {name: index for index, name in enumerate(classes)}
    return np.array([number[label] for label in labels], np.int64)
