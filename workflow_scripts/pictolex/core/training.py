"""The training images, as a stage that is being fitted sees them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pictolex.core.folds import rank_in_class
from pictolex.core.records import Fitted, Record
from pictolex.core.task import HeldOut, Task


def _nothing(images: Sequence[str]) -> Iterator[Record]:
    return ({"sha256": image} for image in images)


@dataclass(frozen=True)
class Training:
    """The training images of one split, in the order of their hashes. No test image is in reach."""

    task: Task
    classes: Sequence[str]
    images: np.ndarray
    """Each image's hash."""
    labels: np.ndarray
    """Each image's label as text. The task says what it means."""
    groups: np.ndarray
    seed: tuple[int, int] = (0, 0)
    fitted: Fitted = field(default_factory=dict)
    read: Callable[[Sequence[str]], Iterator[Record]] = _nothing

    def __len__(self) -> int:
        return len(self.images)

    @cached_property
    def targets(self) -> np.ndarray:
        """(images, classes): whether each image has each class."""
        return self.task.targets(self.labels, self.classes)

    @cached_property
    def strata(self) -> np.ndarray:
        """For each image, the number of the class that samples and folds should balance it by."""
        return self.task.strata(self.labels, self.classes)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        """The number of different images in each stratum."""
        distinct = set(zip(self.images, self.strata.tolist(), strict=True))
        return np.bincount([stratum for _, stratum in distinct], minlength=len(self.classes))

    def records(self, rows: slice | np.ndarray = slice(None)) -> Iterator[Record]:
        """The columns that the stage asked for. Hashes are random, so a slice is a fair sample."""
        return self.read(list(self.images[rows]))

    def subset(self, rows: np.ndarray) -> "Training":
        """Some of the images, with all the classes."""
        return replace(
            self, images=self.images[rows], labels=self.labels[rows], groups=self.groups[rows]
        )

    def held_out(self, rows: np.ndarray, scores: np.ndarray) -> HeldOut:
        """The held-out scores of some rows, given as numbers, with those rows' targets."""
        return HeldOut(scores, self.targets[rows], rows)

    def balanced_rows(self, most: int) -> np.ndarray:
        """Up to `most` rows, but one of every class, taken from the classes in turn."""
        in_turn = np.argsort(rank_in_class(self.strata), kind="stable")
        return np.sort(in_turn[: max(most, len(self.classes))])

    def rng(self, image: str = "0") -> np.random.Generator:
        """Random numbers that depend only on the seed and on one image's contents."""
        return np.random.default_rng([*self.seed, int(image[:15], 16)])

    def draw(self, image: str, available: int, wanted: int) -> np.ndarray:
        """Up to `wanted` random indices below `available`, always the same for one image."""
        return np.sort(self.rng(image).choice(available, min(available, wanted), replace=False))
