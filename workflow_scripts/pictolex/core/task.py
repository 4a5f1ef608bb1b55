"""The contract of a task: all that depends on what the labels mean."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from pictolex.core.records import Columns
from pictolex.core.settings import Settings

if TYPE_CHECKING:
    from pictolex.core.training import Training


class Evaluation(NamedTuple):
    """How good some predictions are. All figures go from 0 to 1."""

    metrics: dict[str, float]
    """Columns of `scores.parquet`."""
    by_class: dict[str, float]
    """The headline figure for each class that was tested."""
    chance: float
    """The headline figure of guessing."""


class HeldOut(NamedTuple):
    """Some training images' (images, classes) scores, from fits that did not see their groups."""

    scores: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    """Their places among the training images."""
    strata: np.ndarray | None = None
    """For `Task.calibrate`: their strata, if they may be a sample of those images."""
    groups: np.ndarray | None = None


Calibration = Mapping[str, Any]
"""What a task learns from held-out scores, as JSON's types. A format 1 model's is empty."""


class Task(Settings):
    """How to split the images, what to fit on, how scores become decisions, and the metrics."""

    kind: str
    meaning: ClassVar[str]
    """What the task is, in a few words for the screen."""
    noun: ClassVar[str] = "class"
    """What the figures of `Evaluation.by_class` are for."""
    headline: ClassVar[str]
    """The metric by which methods are ranked."""
    title: ClassVar[str]
    """That metric in words."""
    compared: ClassVar[tuple[str, ...]]
    """The presets that a study without `methods` compares."""
    trained: ClassVar[str]
    """The preset that such a study trains."""
    calibration_images: ClassVar[float] = np.inf
    """How many held-out images are enough for `calibrate`."""
    flags_novelty: ClassVar[bool] = True
    """Whether its models say that an image is like none of the classes."""
    has_keywords: ClassVar[bool] = False
    """Whether an image may have any number of the classes, so that they do not compete."""
    presets: ClassVar[Mapping[str, str]] = {}
    """Presets that stand for others in this task."""
    is_one_class: ClassVar[bool] = False
    """Whether it learns from good images alone, which takes a classifier that does so too."""

    def check(self, labels: Sequence[str], sides: Sequence[str]) -> None:
        """Raise unless files with these labels, and these sides if ready-made, suit the task."""
        raise NotImplementedError

    def check_split(self, labels: Sequence[str], sides: Sequence[str], split: Any) -> None:
        """Raise if there are too few files for a study's `split`, even if all prove usable."""
        raise NotImplementedError

    def draw_split(self, catalogue: Columns, **split: Any) -> np.ndarray:
        """For each row of the table of images: "train", "test", or "" if it is not used."""
        raise NotImplementedError

    def training_rows(self, catalogue: Columns) -> np.ndarray:
        """The mask of the images that a model is fitted on."""
        raise NotImplementedError

    def classes(self, labels: Sequence[str] | np.ndarray) -> list[str]:
        """What a model scores, in sorted order, given its training images' labels."""
        raise NotImplementedError

    def targets(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """(images, classes): whether each label names each class."""
        raise NotImplementedError

    def strata(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """For each label, the number of the class that samples and folds should balance it by."""
        raise NotImplementedError

    def weights(self, strata: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Each training image's weight in a loss that makes all classes count alike."""
        return np.ones(len(strata))

    def needs_correction(self, sizes: np.ndarray) -> bool:
        """Whether classes with these numbers of training images would be scored unfairly."""
        return False

    def correction(self, held_out: HeldOut, sizes: np.ndarray) -> dict[str, list[float]]:
        """If one is needed, what `classifiers.correction` should do to the scores."""
        return {}

    def quality(self, held_out: HeldOut) -> float:
        """What cross-validation maximises."""
        raise NotImplementedError

    def calibrate(self, held_out: HeldOut, sizes: np.ndarray) -> Calibration:
        """How to turn scores into probabilities and decisions. `sizes` counts each stratum."""
        raise NotImplementedError

    def probabilities(self, scores: np.ndarray, calibration: Calibration) -> np.ndarray:
        """(images, classes): how likely each image is to have each class."""
        raise NotImplementedError

    def decide(
        self, scores: np.ndarray, classes: Sequence[str], calibration: Calibration
    ) -> Columns:
        """`predicted`, `score` and, given a calibration, `probability`."""
        raise NotImplementedError

    def audit(self, held_out: HeldOut, training: "Training") -> Columns:
        """From all the images' scores: `suggested`, and the `probability` of the given label."""
        raise NotImplementedError

    def maps(self, evidence: np.ndarray) -> np.ndarray:
        """Where each class is, from the (classes, rows, columns) shares of an image's scores."""
        return evidence

    def evaluate(self, predictions: Mapping[str, np.ndarray], classes: Sequence[str]) -> Evaluation:
        """From rows of a prediction table."""
        raise NotImplementedError
