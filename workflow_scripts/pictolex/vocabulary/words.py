"""The contract of a vocabulary: from descriptors to words.

Float descriptors stay floats. Byte descriptors are compared as bytes, which is four times as quick,
so after PCA they are rounded to bytes again, on a scale that the table's notes keep.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from pictolex.core.records import Fitted, Table, Transform
from pictolex.core.stage import Stage, Upstream, Wiring
from pictolex.vocabulary.pca import Projection

if TYPE_CHECKING:
    from pictolex.vocabulary.mirror import Mirror

BYTE_ORIGIN = 128


class Vocabulary(Stage):
    """What the kinds of vocabulary share."""

    points_a_word: ClassVar[int] = 50

    kind: str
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
        """The function from descriptors, after `as_bytes`, to words."""
        raise NotImplementedError

    def wiring(self, upstream: Upstream) -> Wiring:
        return Wiring(
            rule="words",
            needs=("descriptors",),
            gives=("words",),
            tables=("vocabulary",),
            fit_rule="vocabulary",
            fit_tables=("sample", "pca") if "pca" in upstream else ("sample",),
            facts=(self.kind,),
        )

    def prepare(self, fitted: Fitted) -> Transform:
        table = fitted["vocabulary"]
        lookup, scale = self.lookup(table), table.notes["byte_scale"]
        return lambda record: {"words": lookup(as_bytes(record["descriptors"], scale))}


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
    is_rounded = "pca" in fitted and sample.columns["descriptor"].dtype == np.uint8
    top = float(np.abs(points).max(initial=1e-6)) if is_rounded else None
    mirror = {"order": order, "signs": signs} if order else None
    return points, {"byte_scale": top and (BYTE_ORIGIN - 1) / top, "mirror": mirror}


def as_bytes(descriptors: np.ndarray, scale: float | None) -> np.ndarray:
    """Projected descriptors as uint8, with 0 at `BYTE_ORIGIN`. Without a scale, no change."""
    if scale is None:
        return descriptors
    return (descriptors * np.float32(scale) + (BYTE_ORIGIN + 0.5)).clip(1, 255).astype(np.uint8)


def from_bytes(rounded: np.ndarray, scale: float | None) -> np.ndarray:
    """The reverse of `as_bytes`, as float32."""
    values = rounded.astype(np.float32)
    return values if scale is None else (values - BYTE_ORIGIN) / scale


def mirror_of(notes: dict[str, Any], origin: float = 0) -> "Mirror | None":
    """What a flip does to a descriptor, if the vocabulary with these notes has paired words."""
    from pictolex.vocabulary.mirror import Mirror

    if mirror := notes["mirror"]:
        return Mirror(np.array(mirror["order"]), np.array(mirror["signs"], np.float32), origin)
    return None
