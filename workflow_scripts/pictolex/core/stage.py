"""What a stage is.

A stage is its settings. It says what it reads and writes (`wiring`), may learn a table from the
training images (`fit`), and turns that into a function from one image's columns to new columns
(`prepare`). Jobs, saved models and the estimator all drive these same three methods.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.folds import rank_in_class
from pictolex.core.settings import Settings

Record = dict[str, Any]
"""One image's columns. It always has `sha256`."""
Transform = Callable[[Record], Record]
Scorer = Callable[[Sequence[Record]], np.ndarray]


@dataclass(frozen=True)
class Table:
    """Columns of equal length, and notes that JSON can hold. Stored as one Parquet file."""

    columns: dict[str, Any]
    notes: dict[str, Any] = field(default_factory=dict)


Fitted = Mapping[str, Table]
"""Fitted tables, by the rule that wrote them."""


class Block(NamedTuple):
    """One part of an encoding, which a classifier joins with the others or leaves out."""

    name: str
    form: Literal["floats", "bytes", "sparse", "sentences"]
    tags: tuple[str, ...] = ()
    """What the block adds, such as `layout`. The classifier chooses one weight for each tag."""

    @property
    def branch(self) -> str:
        """What the names of the block's branch start with."""
        return self.name[: self.name.rfind("/") + 1]

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold the block."""
        suffixes = {"bytes": ("", "_step"), "sparse": ("", "_words", "_length")}
        return tuple(self.name + suffix for suffix in suffixes.get(self.form, ("",)))


@dataclass(frozen=True)
class Wiring:
    """A stage's place in the pipeline. Columns belong to images, and tables to fitted stages."""

    rule: str = ""
    """The rule that stores `gives`. Without one they are computed wherever they are read."""
    needs: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    fit_rule: str = ""
    fit_needs: tuple[str, ...] = ()
    fit_tables: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    """What later stages may want to know, such as `mirror`."""
    blocks: tuple[Block, ...] = ()


Upstream = frozenset[str]
"""The columns, tables and facts of the stages before this one."""


@dataclass(frozen=True)
class Training:
    """The training images of one split, in the order of their hashes. Nothing else is in reach."""

    images: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    classes: Sequence[str]
    seed: tuple[int, int]
    fitted: Fitted
    read: Callable[[Sequence[str]], Iterator[Record]]

    @classmethod
    def of(
        cls, images: np.ndarray, names: np.ndarray, groups: np.ndarray, *rest: Any
    ) -> "Training":
        """From each image's class name. The classes are numbered in sorted order."""
        classes, labels = np.unique(names, return_inverse=True)
        return cls(images, labels, groups, classes.tolist(), *rest)

    def __len__(self) -> int:
        return len(self.images)

    def records(self, rows: slice | np.ndarray | None = None) -> Iterator[Record]:
        """The columns that the stage asked for. Hashes are random, so a slice is a fair sample."""
        return self.read(list(self.images if rows is None else self.images[rows]))

    def balanced_rows(self, most: int) -> np.ndarray:
        """Up to `most` rows, but one of every class, taken from the classes in turn."""
        in_turn = np.argsort(rank_in_class(self.labels), kind="stable")
        return np.sort(in_turn[: max(most, len(self.classes))])

    def subset(self, rows: np.ndarray) -> "Training":
        """Some of the images, with all the classes."""
        return replace(
            self, images=self.images[rows], labels=self.labels[rows], groups=self.groups[rows]
        )

    @property
    def class_sizes(self) -> np.ndarray:
        """Each class's number of different images."""
        distinct = set(zip(self.images, self.labels.tolist(), strict=True))
        return np.bincount([label for _, label in distinct], minlength=len(self.classes))

    def rng(self, image: str = "0") -> np.random.Generator:
        """Random numbers that depend on the seed and on one image's contents alone."""
        return np.random.default_rng([*self.seed, int(image[:15], 16)])

    def draw(self, image: str, available: int, wanted: int) -> np.ndarray:
        """The indices of up to `wanted` of an image's `available` things."""
        return np.sort(self.rng(image).choice(available, min(available, wanted), replace=False))


class Stage(Settings):
    """One link of a method's chain."""

    def wiring(self, upstream: Upstream) -> Wiring | None:
        """How the stage connects, or None if it is switched off. Raises if it cannot connect."""
        raise NotImplementedError

    def fit(self, training: Training) -> Table:
        """Learn from the training images. Called only if the wiring names a `fit_rule`."""
        raise NotImplementedError

    def prepare(self, fitted: Fitted) -> Transform:
        """The function that computes `gives` from `needs`. Several threads call it at once."""
        raise NotImplementedError

    def tally(self, given: Record) -> dict[str, int]:
        """Counts about one image's result, which are added up and reported."""
        return {}


class Encoding(Stage):
    """The last stage of a chain, whose wiring has blocks. Any in this package can be chosen."""

    kind: str


class Classifier(Settings):
    """The end of a method: from blocks to one score for each class."""

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        """The fitted tables that `fit` reads if they exist. Raises if the blocks don't suit."""
        raise NotImplementedError

    @property
    def fit_rules(self) -> tuple[str, ...]:
        """The rules that each fit one of its tables."""
        return ("training",)

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        """Learn one table from the training images' blocks."""
        raise NotImplementedError

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        """The function from records to (images, classes) scores. No row depends on another."""
        raise NotImplementedError


def require(condition: bool, problem: str) -> None:
    """Refuse a combination of settings."""
    if not condition:
        raise InputError(problem)


MASKS = ("distinct", "telling")


def masks(upstream: Upstream) -> tuple[str, ...]:
    """The columns of the filters that are switched on."""
    return tuple(mask for mask in MASKS if mask in upstream)


def kept(record: Record) -> np.ndarray | slice:
    """An index for the regions that every filter kept."""
    present = [record[mask] for mask in MASKS if mask in record]
    return np.logical_and.reduce(present) if present else slice(None)


PLACES = ("x", "y", "width", "height")


def relative_places(record: Record, regions: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
    """Where some regions lie, as shares of the image's width and height."""
    return record["x"][regions] / record["width"], record["y"][regions] / record["height"]
