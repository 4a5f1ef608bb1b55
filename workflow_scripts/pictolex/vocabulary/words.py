"""Vocabularies, which turn descriptors into words.

Distances are computed on bytes. Descriptors of another type are rounded to bytes first, on one
scale for all dimensions, which the table's notes keep.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.core.stage import (
    Fitted,
    Stage,
    Table,
    Training,
    Transform,
    Upstream,
    Wiring,
    require,
)
from pictolex.vocabulary.pca import Projection
from pictolex.vocabulary.sample import require_descriptors

if TYPE_CHECKING:
    from pictolex.vocabulary.mirror import Mirror

_MIDDLE = 128


class Vocabulary(Stage):
    """What the kinds of vocabulary share."""

    points_a_word: ClassVar[int] = 50

    sample: int | None = Field(default=None, ge=1, le=10_000_000)
    """How many descriptors to learn from. The default grows with the vocabulary, from 50,000."""
    iterations: int = Field(default=25, ge=1, le=1000)
    """The most steps that k-means takes."""

    @property
    def most_words(self) -> int:
        """The size that is asked for. Fewer words may come out."""
        raise NotImplementedError

    @property
    def sample_size(self) -> int:
        """`sample`, or its default."""
        return self.sample or min(max(50_000, self.points_a_word * self.most_words), 2_000_000)

    def lookup(self, table: Table) -> Callable[[np.ndarray], np.ndarray]:
        """The function from uint8 descriptors to words."""
        raise NotImplementedError

    def wiring(self, upstream: Upstream) -> Wiring:
        return Wiring(
            rule="words",
            needs=("descriptors",),
            gives=("words",),
            tables=("vocabulary",),
            fit_rule="vocabulary",
            fit_tables=("sample", "pca") if "pca" in upstream else ("sample",),
            facts=(self.kind,),  # type: ignore[attr-defined]
        )

    def prepare(self, fitted: Fitted) -> Transform:
        table = fitted["vocabulary"]
        lookup, scale = self.lookup(table), table.notes["byte_scale"]
        return lambda record: {"words": lookup(as_bytes(record["descriptors"], scale))}


class KMeans(Vocabulary):
    """Flat k-means. A descriptor's word is its nearest centre."""

    kind: Literal["kmeans"] = "kmeans"
    size: int = Field(default=400, ge=2, le=1_000_000)
    """The number of words."""

    @property
    def most_words(self) -> int:
        return self.size

    def fit(self, training: Training) -> Table:
        centres, _, notes = self.cluster(training)
        return Table({"word": np.arange(len(centres), dtype=np.int32), "centre": centres}, notes)

    def cluster(self, training: Training) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The centres as bytes, the points that they were learnt from, and the table's notes."""
        from pictolex.vocabulary.algorithms.kmeans import BytePoints, kmeans

        require_descriptors(training.fitted["sample"], self.size, f"{self.size:,} words")
        points, notes = sampled_points(training.fitted)
        mirror = mirror_of(notes, _MIDDLE if notes["byte_scale"] else 0)
        rounded = BytePoints(as_bytes(points, notes["byte_scale"]))
        centres = kmeans(rounded, self.size, training.rng(), self.iterations, mirror)
        return centres, points, notes | {"size": len(centres)}

    def lookup(self, table: Table) -> Callable[[np.ndarray], np.ndarray]:
        from pictolex.compute.products import NearestCentre

        return NearestCentre(table.columns["centre"])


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


def sampled_points(fitted: Fitted) -> tuple[np.ndarray, dict[str, Any]]:
    """The sample after any projection, and notes on how to round and mirror it."""
    sample = fitted["sample"]
    points, order = sample.columns["descriptor"], sample.notes["mirror_order"]
    signs = [1] * points.shape[1]
    if "pca" in fitted:
        places = sample.columns["relative_x"], sample.columns["relative_y"]
        points, signs = (
            Projection(fitted["pca"])(points, *places),
            fitted["pca"].notes["mirror_signs"],
        )
        order = order and list(range(len(signs)))
    top = None if points.dtype == np.uint8 else float(np.abs(points).max(initial=1e-6))
    mirror = {"order": order, "signs": signs} if order else None
    return points, {"byte_scale": top and (_MIDDLE - 1) / top, "mirror": mirror}


def as_bytes(descriptors: np.ndarray, scale: float | None) -> np.ndarray:
    """Descriptors as uint8, with 0 in the middle of the range if they had another type."""
    if scale is None:
        return descriptors
    return (descriptors * np.float32(scale) + (_MIDDLE + 0.5)).clip(1, 255).astype(np.uint8)


def from_bytes(rounded: np.ndarray, scale: float | None) -> np.ndarray:
    """The reverse of `as_bytes`, as float32."""
    values = rounded.astype(np.float32)
    return values if scale is None else (values - _MIDDLE) / scale


def mirror_of(notes: dict[str, Any], origin: float = 0) -> "Mirror | None":
    """What a flip does to a descriptor, if the vocabulary with these notes has paired words."""
    from pictolex.vocabulary.mirror import Mirror

    if mirror := notes["mirror"]:
        return Mirror(np.array(mirror["order"]), np.array(mirror["signs"], np.float32), origin)
    return None
