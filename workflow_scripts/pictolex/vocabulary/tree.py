"""A hierarchical vocabulary, for very many words."""

import math
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.records import Table
from pictolex.core.stage import Upstream, Wiring
from pictolex.core.training import Training
from pictolex.vocabulary.sample import require_descriptors
from pictolex.vocabulary.words import Vocabulary, as_bytes, sampled_points


class VocabularyTree(Vocabulary):
    """Hierarchical k-means. A descriptor's word is the leaf that it descends to."""

    points_a_word: ClassVar[int] = 100

    kind: Literal["tree"] = "tree"
    branching: int = Field(default=9, ge=2, le=1024)
    """Children of each node."""
    depth: int = Field(default=4, ge=1, le=20)
    """Levels below the root."""
    size: int | None = Field(default=None, ge=2, le=1_000_000)
    """If set, the branching and depth are lowered or raised to give about this many leaves."""

    @property
    def shape(self) -> tuple[int, int]:
        """The branching and the depth."""
        if self.size is None:
            return self.branching, self.depth
        depth = max(1, round(math.log(self.size, self.branching)))
        return max(2, round(self.size ** (1 / depth))), depth

    @property
    def most_words(self) -> int:
        return pow(*self.shape)

    def wiring(self, upstream: Upstream) -> Wiring:
        require("mirror" not in upstream, "mirror needs paired words. Use vocabulary.kind kmeans.")
        return super().wiring(upstream)

    def fit(self, training: Training) -> Table:
        from pictolex.vocabulary.algorithms.tree import grow_tree

        if self.size:
            require_descriptors(training.fitted["sample"], self.size, f"{self.size:,} words")
        points, notes = sampled_points(training.fitted)
        rounded = as_bytes(points, notes["byte_scale"])
        tree = grow_tree(rounded, *self.shape, training.rng(), self.iterations)
        return Table(tree._asdict(), notes | {"size": int(tree.word.max()) + 1})

    def lookup(self, table: Table) -> Callable[[np.ndarray], np.ndarray]:
        from pictolex.vocabulary.algorithms.tree import Tree

        return Tree(**table.columns).checked().words
