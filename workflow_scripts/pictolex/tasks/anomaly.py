"""Good images to learn from, and perhaps faulty ones to test on.

The threshold is split conformal (Vovk et al. 2005). Of n held-out scores of good images, it is the
⌈(n + 1)(1 - α)⌉th smallest, which a new good image exceeds with a probability of at most α.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.core.errors import InputError, require, suggest
from pictolex.core.folds import rank_in_class
from pictolex.core.records import Columns
from pictolex.core.task import Calibration, Evaluation, HeldOut, Task
from pictolex.data.split import check_folds, draw_split
from pictolex.tasks.roc import RECALL_PERCENT, auroc, counts_by_score, recall_at

GOOD, ANOMALY = "good", "anomaly"
PIXELS = "pixels:counts"
"""A column of predictions where there are masks: good and faulty pixels by their map's value."""
_FEWEST, _MOST_TRAINED = 5, 10_000
_TO_CLASSIFY = (
    "To classify, give the folder right above the class folders, and check `classes`, or take "
    "labels from the files' names with `label_from`."
)


class Anomaly(Task):
    """Whether an image is like the good ones."""

    kind: Literal["anomaly"] = "anomaly"
    meaning: ClassVar = "learning from good images alone, to find faulty ones"
    noun: ClassVar = "kind"
    headline: ClassVar = "auroc"
    title: ClassVar = "AUROC"
    compared: ClassVar = ("anomaly-classic", "anomaly")
    trained: ClassVar = "anomaly"
    flags_novelty: ClassVar = False
    is_one_class: ClassVar = True

    normal: str = GOOD
    false_alarms: float = Field(default=0.05, gt=0, lt=1)

    def check(self, labels: Sequence[str], sides: Sequence[str]) -> None:
        require(
            self.normal in labels or not labels,
            f"`normal` names {self.normal!r}, but no image has that class. "
            + suggest(self.normal, sorted(set(labels))),
        )
        require(
            self.normal != ANOMALY,
            f"The good images are called {ANOMALY!r}, as the rejected ones will be. Rename them.",
        )
        hint = f" There is only one class. {_TO_CLASSIFY}" * (len(set(labels)) == 1)
        self._require_enough(self._supply(labels, sides), "good training images", hint)

    def check_split(self, labels: Sequence[str], sides: Sequence[str], split: Any) -> None:
        check_folds(any(sides), split.folds)
        tested = {label for label, side in zip(labels, sides, strict=True) if side != "train"}
        require(
            bool(tested - {self.normal}),
            f"There is only one class to test on, {self.normal!r}, so methods cannot be compared. "
            f"`pictolex train` learns to find faults from good images alone. {_TO_CLASSIFY}",
        )
        require(
            self.normal in tested,
            f"The test side has no images of {self.normal!r}, so false alarms cannot be counted. "
            "Move some there, or use `pictolex train`.",
        )
        supply = self._supply(labels, sides)
        require(
            not isinstance(split.train, int) or split.train <= supply - (not any(sides)),
            f"There are {supply:,} good images, too few for `split.train`. Lower it.",
        )

    def draw_split(self, catalogue: Columns, **split: Any) -> np.ndarray:
        """Only the good images are split. Faulty ones are tested, unless their group trains."""
        is_good, usable = catalogue["label"] == self.normal, catalogue["status"] == "ok"
        self._require_enough(int(np.sum(is_good & usable)), "usable good images")
        sides, groups = np.full(len(is_good), "", object), catalogue["group"]
        given = catalogue["given_split"]
        if any(given):
            rows = is_good | (given == "test")
            sides[rows] = draw_split({name: own[rows] for name, own in catalogue.items()}, **split)
        else:
            sides[is_good] = draw_split({n: own[is_good] for n, own in catalogue.items()}, **split)
            is_free = usable & ~is_good & ~np.isin(groups, groups[sides == "train"])
            sides[_first_of_each(catalogue, is_free, split["test"])] = "test"
        is_train = sides == "train"
        sides[is_train & ~_first_of_each(catalogue, is_train, _MOST_TRAINED)] = ""
        for kind, rows in ("good", is_good), ("faulty", ~is_good):
            require(
                "test" in sides[rows],
                f"No {kind} image is left to test on: all are unreadable, or are copies of "
                "training images or in their groups. Add others, or use `pictolex train`.",
            )
        return sides

    def training_rows(self, catalogue: Columns) -> np.ndarray:
        rows = (catalogue["status"] == "ok") & (catalogue["given_split"] != "test")
        rows &= catalogue["label"] == self.normal
        self._require_enough(int(rows.sum()), "usable good training images")
        return _first_of_each(catalogue, rows, _MOST_TRAINED)

    def classes(self, labels: Sequence[str] | np.ndarray) -> list[str]:
        """A model has only the good class, and its one score is how unlike that an image is."""
        return sorted(set(labels))

    def targets(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return np.asarray(labels, object)[:, None] == np.array(classes, object)

    def strata(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return np.zeros(len(labels), np.int64)

    def calibrate(self, held_out: HeldOut, sizes: np.ndarray) -> Calibration:
        scores = np.sort(held_out.scores[:, 0])
        rank = math.floor(self.false_alarms * (len(scores) + 1) + 1e-9)
        calibration: dict[str, Any] = {"threshold": float(scores[-max(rank, 1)])}
        # The members of a group are alike, so they are worth little more than one image.
        count = len(scores if held_out.groups is None else set(held_out.groups))
        if count < (needed := math.ceil(1 / self.false_alarms - 1 - 1e-9)):
            calibration["said"] = (
                f"{count:,} {'good images' if count == len(scores) else 'groups of good images'} "
                f"are too few to promise {100 * self.false_alarms:g}% false alarms: that takes "
                f"{needed:,}. Expect up to about {100 / (count + 1):.2g}%."
            )
        return calibration

    def probabilities(self, scores: np.ndarray, calibration: Calibration) -> np.ndarray:
        raise InputError(
            "A model that has seen no faults cannot say how probable one is. Use its score, or "
            "set `false_alarms` to move its threshold."
        )

    def decide(
        self, scores: np.ndarray, classes: Sequence[str], calibration: Calibration
    ) -> Columns:
        score = scores[:, 0].astype(np.float64)
        threshold = np.full(len(score), calibration["threshold"])
        predicted = np.array([self.normal, ANOMALY], object)[(score > threshold).astype(int)]
        return {"predicted": predicted, "score": score, "threshold": threshold}

    def evaluate(self, predictions: Mapping[str, np.ndarray], classes: Sequence[str]) -> Evaluation:
        labels, scores = predictions["label"], predictions["score"]
        is_faulty, is_rejected = labels != self.normal, predictions["predicted"] == ANOMALY
        metrics = {"false_alarm_rate": is_rejected[~is_faulty].mean()}
        if not is_faulty.any():  # As on the training side.
            return Evaluation(metrics, {}, 0.5)
        counts, by_kind = counts_by_score(scores, is_faulty), {}
        metrics = {self.headline: auroc(counts), "recall": is_rejected[is_faulty].mean()} | metrics
        recalls = recall_at(counts, np.divide(RECALL_PERCENT, 100))
        metrics.update(
            zip(map("recall_at_{}_percent".format, RECALL_PERCENT), recalls, strict=True)
        )
        if PIXELS in predictions:
            pixels = predictions[PIXELS].sum(0, np.int64)
            metrics["pixel_auroc"] = auroc(pixels) if pixels.any(1).all() else np.nan
        for kind in sorted(set(labels[is_faulty])):
            rows = ~is_faulty | (labels == kind)
            by_kind[kind] = auroc(counts_by_score(scores[rows], is_faulty[rows]))
        return Evaluation(metrics, by_kind, 0.5)

    def _supply(self, labels: Sequence[str], sides: Sequence[str]) -> int:
        pairs = zip(labels, sides, strict=True)
        return sum(label == self.normal and side != "test" for label, side in pairs)

    def _require_enough(self, count: int, what: str, hint: str = "") -> None:
        require(
            count >= _FEWEST,
            f"Inspection needs {_FEWEST} {what}, and {self.normal!r} has {count}. Add more.{hint}",
        )


def _first_of_each(catalogue: Columns, mask: np.ndarray, most: int | None) -> np.ndarray:
    """`mask`, with at most `most` rows of each label. Hashes are random, so it is a fair sample."""
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(catalogue["sha256"][rows].astype("S64"))]
    ranks = rank_in_class(np.unique(catalogue["label"][rows], return_inverse=True)[1])
    return np.isin(np.arange(len(mask)), rows[ranks < (most or len(mask))])
