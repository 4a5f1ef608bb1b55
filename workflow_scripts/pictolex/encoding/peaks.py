"""How closely an image's best regions match each word.

Sums over all regions let a large background drown a small thing. Here a word's number is the mean
cosine of just its closest regions, so it says whether the word is present, and not how much of it.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.records import Block, Fitted, Record, Table, Transform, kept, sum_by_bin
from pictolex.core.stage import Attribute, Encoding, FactorsByName, Upstream, Wiring, masks
from pictolex.core.training import Training
from pictolex.vocabulary.words import from_bytes

_IMAGES, _WORDS_AT_ONCE = 1000, 512
_Matches = Iterator[tuple[slice, np.ndarray, int]]


class Peaks(Encoding):
    """For each word, the mean cosine of its closest regions, less the training images' mean."""

    kind: Literal["peaks"] = "peaks"
    share: float = Field(default=0.035, gt=0, le=1)
    """The share of an image's regions that count for each word. At least one does."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require("kmeans" in upstream, "Peaks need a flat vocabulary: vocabulary.kind kmeans.")
        require("mirror" not in upstream, "Peaks cannot be mirrored. Set mirror to false.")
        needs = ("descriptors", *masks(upstream))
        return Wiring(
            rule="encoding",
            needs=needs,
            tables=("vocabulary", "scaling"),
            fit_rule="scaling",
            fit_needs=needs,
            fit_tables=("vocabulary",),
            blocks=(Block("peaks", "bytes"),),
        )

    def fit(self, training: Training) -> Table:
        match = self._matcher(training.fitted)
        records = training.records(training.balanced_rows(_IMAGES))
        return Table({"mean": np.mean([_peaks(match(record)) for record in records], axis=0)})

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.normalise import quantise

        match, mean = self._matcher(fitted), fitted["scaling"].columns["mean"]

        def transform(record: Record) -> Record:
            peaks = _peaks(match(record))
            vector = _unit(peaks - mean) if peaks.any() else peaks  # A blank image stays 0.
            return dict(zip(("peaks", "peaks_step"), quantise(vector), strict=True))

        return transform

    def attribution(self, fitted: Fitted) -> Attribute:
        match, mean = self._matcher(fitted), fitted["scaling"].columns["mean"]

        def attribute(
            record: Record, factors: FactorsByName, bins: np.ndarray
        ) -> np.ndarray | None:
            """A word's part of the score is shared evenly among its closest regions."""
            if (own := factors("peaks")) is None:
                return None
            parts = (own * _unit(_peaks(match(record)) - mean)).T
            shares = np.zeros((len(bins[kept(record)]), len(own)), np.float32)
            for words, cosines, count in match(record) if len(shares) else ():
                is_close = cosines >= np.partition(cosines, -count)[:, -count, None]
                shares += (is_close / is_close.sum(1, keepdims=True)).T @ parts[words]
            return sum_by_bin(shares, bins, kept(record))

        return attribute

    def _matcher(self, fitted: Fitted) -> Callable[[Record], _Matches]:
        """For some words at a time: their (words, regions) cosines, and how many regions count."""
        from pictolex.compute.threads import spans

        table = fitted["vocabulary"]
        centres = _unit(from_bytes(table.columns["centre"], table.notes["byte_scale"]))

        def match(record: Record) -> _Matches:
            points = _unit(record["descriptors"][kept(record)].astype(np.float32))
            points = points if len(points) else np.zeros_like(centres[:1])
            count = max(round(self.share * len(points)), 1)
            for words in spans(len(centres), _WORDS_AT_ONCE):
                yield words, centres[words] @ points.T, count

        return match


def _peaks(matches: _Matches) -> np.ndarray:
    # Sorted, so that the order of the regions cannot change the rounding.
    return np.concatenate([np.sort(own)[:, -count:].mean(1) for _, own, count in matches])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-12))
