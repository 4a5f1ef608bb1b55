"""Word counts weighted by rarity."""

from typing import Literal

import numpy as np

from pictolex.core.errors import require
from pictolex.core.records import Block, Fitted, Record, Table, Transform, kept, sum_by_bin
from pictolex.core.stage import Attribute, Encoding, FactorsByName, Upstream, Wiring, masks
from pictolex.core.training import Training


class TfIdf(Encoding):
    """Each word's count, times the log of the training images over those that have the word."""

    kind: Literal["tfidf"] = "tfidf"
    normalise: bool = True
    """Scale each vector to length 1."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require("mirror" not in upstream, "tf-idf has no mirrored form. Set mirror to false.")
        needs = ("words", *masks(upstream))
        return Wiring(
            rule="encoding",
            needs=needs,
            tables=("idf",),
            fit_rule="idf",
            fit_needs=needs,
            fit_tables=("vocabulary",),
            blocks=(Block("tfidf", "sparse"),),
        )

    def fit(self, training: Training) -> Table:
        images = np.zeros(training.fitted["vocabulary"].notes["size"], np.int32)
        for record in training.records():
            images[record["words"][kept(record)]] += 1  # A repeated index counts once.
        idf = np.log(len(training) / np.maximum(images, 1), dtype=np.float32) * (images > 0)
        return Table({"word": np.arange(len(idf), dtype=np.int32), "images": images, "idf": idf})

    def prepare(self, fitted: Fitted) -> Transform:
        idf = fitted["idf"].columns["idf"]

        def transform(record: Record) -> Record:
            words, counts = np.unique(record["words"][kept(record)], return_counts=True)
            weights = counts.astype(np.float32) * idf[words]
            if self.normalise and weights.any():
                weights /= np.sqrt(np.square(weights).sum())
            return {"tfidf": weights, "tfidf_words": words, "tfidf_length": len(idf)}

        return transform

    def attribution(self, fitted: Fitted) -> Attribute:
        encode = self.prepare(fitted)

        def attribute(
            record: Record, factors: FactorsByName, bins: np.ndarray
        ) -> np.ndarray | None:
            if (own := factors("tfidf")) is None:
                return None
            words = record["words"][regions := kept(record)]
            _, places, counts = np.unique(words, return_inverse=True, return_counts=True)
            return sum_by_bin((own * encode(record)["tfidf"] / counts).T[places], bins, regions)

        return attribute
