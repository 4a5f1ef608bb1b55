"""One vector for the whole image, with no words."""

from typing import Literal

import numpy as np

from pictolex.core.records import Block, Fitted, Record, Table, Transform
from pictolex.core.stage import Encoding, Upstream, Wiring
from pictolex.core.training import Training

_IMAGES = 10_000
_FEW_NUMBERS, _KNOTS = 32, 9


class Embedding(Encoding):
    """The network's class token, a file's row, or else the mean descriptor.

    A long vector is standardised, and scaled to length 1. Up to 32 numbers are taken for
    measurements: each is spread over bins at its quantiles, so that a class may lie mid-range.
    """

    kind: Literal["embedding"] = "embedding"

    def wiring(self, upstream: Upstream) -> Wiring:
        needs = ("embedding",) if "embedding" in upstream else ("descriptors",)
        return Wiring(
            rule="encoding",
            needs=needs,
            tables=("scaling",),
            fit_rule="scaling",
            fit_needs=needs,
            blocks=(Block("embedding", "bytes"),),
        )

    def fit(self, training: Training) -> Table:
        records = training.records(training.balanced_rows(_IMAGES))
        vectors = np.array(list(map(_vector, records)), np.float64)
        columns = {"mean": vectors.mean(0), "deviation": vectors.std(0)}
        if vectors.shape[1] <= _FEW_NUMBERS:
            columns["quantiles"] = np.quantile(vectors, np.linspace(0, 1, _KNOTS), axis=0).T.copy()
        return Table(columns)

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.normalise import quantise

        scaling, knots = fitted["scaling"].columns, np.arange(_KNOTS)
        # A constant number tells nothing, and gets a scale of 0.
        scales = 1 / np.where(scaling["deviation"] > 0, scaling["deviation"], np.inf)

        def transform(record: Record) -> Record:
            if "quantiles" in scaling:
                pairs = zip(_vector(record), scaling["quantiles"], strict=True)
                ranks = np.array([np.interp(value, quantiles, knots) for value, quantiles in pairs])
                vector = np.exp(-0.5 * np.square(ranks[:, None] - knots)).ravel()
            else:
                vector = (_vector(record) - scaling["mean"]) * scales
            unit = (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)
            return dict(zip(("embedding", "embedding_step"), quantise(unit), strict=True))

        return transform


def _vector(record: Record) -> np.ndarray:
    if "embedding" in record:
        return record["embedding"]
    return record["descriptors"].sum(0, np.float64) / max(len(record["descriptors"]), 1)
