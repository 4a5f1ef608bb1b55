"""The contracts of a stage and of a classifier.

A stage is its settings, with three methods. `wiring` says what it reads and writes. `fit` learns a
table from the training images. `prepare` turns fitted tables into a function from one image's
columns to new columns. Jobs, saved models and the estimator all call these same methods.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pictolex.core.records import MASKS, Block, Fitted, Record, Table, Transform
from pictolex.core.settings import Settings
from pictolex.core.task import HeldOut
from pictolex.core.training import Training

Scorer = Callable[[Sequence[Record]], np.ndarray]
"""A function from encoded images to their (images, classes) scores."""
Factors = Callable[[Record, Block], np.ndarray | None]
"""For one encoded image, the (classes, length) factors by which a block's numbers enter its scores.

Each word of a block of sentences counts as the number 1. A block that is not used gives None.
"""
FactorsByName = Callable[[str], np.ndarray | None]
"""The same, for the blocks of one image and one encoding."""
Attribute = Callable[[Record, FactorsByName, np.ndarray], np.ndarray | None]
"""From the columns that an encoding needs, its blocks' factors, and a bin for each region: the
(bins, classes) sums of what the regions add to the scores. None if no block is used."""
Upstream = frozenset[str]
"""The names of the columns, tables and facts of the stages before this one."""


@dataclass(frozen=True)
class Wiring:
    """What a stage reads and writes. Columns belong to images, and tables to fitted stages."""

    rule: str = ""
    """The rule that stores `gives`. Without one, they are computed wherever they are read."""
    needs: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    """The fitted tables that `prepare` gets."""
    fit_rule: str = ""
    """The rule that calls `fit`, and the name of its table."""
    fit_needs: tuple[str, ...] = ()
    fit_tables: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    """What later stages may ask about, such as `mirror`."""
    blocks: tuple[Block, ...] = ()
    """What an encoding gives, in place of `gives`."""


class Stage(Settings):
    """One stage of a method's chain."""

    remark: ClassVar[str] = ""
    """A sentence for the screen, with a place for the share of its tally that was `removed`."""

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
        """Counts about one image's result, which are added up in the file's notes."""
        return {}


class Whereabouts(NamedTuple):
    """Where an asset finds the user's files. None of it is part of a key."""

    base: str
    """The folder that paths in settings are relative to."""
    images: str
    """The folder that the images' paths are relative to."""
    examples: tuple[Any, ...] = ()
    """Some of the images."""


class Asset(Stage):
    """A stage whose table is loaded and not learnt, such as a network. All splits share it.

    Its settings must include a digest of what it loads, since they make its key.
    """

    rule: ClassVar[str]
    depends_on_images: ClassVar[bool] = False
    """Whether it must be loaded again when the data set changes."""

    def wiring(self, upstream: Upstream) -> Wiring:
        return Wiring(fit_rule=self.rule)

    def load(self, where: Whereabouts) -> Table:
        """The table."""
        raise NotImplementedError


class Encoding(Stage):
    """The last stage of a chain, whose wiring has blocks."""

    kind: str

    def attribution(self, fitted: Fitted) -> Attribute | None:
        """The function that shares scores out among regions, if the encoding is made of them."""
        return None


@dataclass(frozen=True, eq=False)
class Trained(Table):
    """A classifier's table, with any held-out scores that fitting it gave. Those are not stored."""

    held_out: HeldOut | None = None


class Classifier(Settings):
    """The end of a method: from blocks to one score for each class."""

    kind: str

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        """The chains' tables that `fit` reads if they exist. Raises if the blocks don't suit."""
        return ()

    @property
    def fit_rules(self) -> tuple[str, ...]:
        """The rules that each fit one of its tables."""
        return ("training",)

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        """Learn one table from the training images' blocks.

        The task needs held-out scores. Unless a `Trained` table brings them, `fit` is called again
        for each of some folds.
        """
        raise NotImplementedError

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        """The function that scores images. No image's scores may depend on another image."""
        raise NotImplementedError

    def factors(self, fitted: Fitted, blocks: Sequence[Block]) -> Factors | None:
        """What maps are made from. Without it, they are made by blurring parts of the image."""
        return None


def masks(upstream: Upstream) -> tuple[str, ...]:
    """The columns of the filters that are switched on."""
    return tuple(mask for mask in MASKS if mask in upstream)


def turns(upstream: Upstream) -> tuple[str, ...]:
    """The column that tells views apart, if there are several. It belongs with `x` and `y`."""
    return ("turns",) if "turns" in upstream else ()
