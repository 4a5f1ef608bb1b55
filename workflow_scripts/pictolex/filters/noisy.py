"""The filter for noisy words."""

import numpy as np
from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.records import Fitted, Record, Table, Transform, kept
from pictolex.core.stage import Stage, Upstream, Wiring, masks
from pictolex.core.training import Training

_IMAGES = 10_000


class NoisyWords(Stage):
    """Keep the words that are among the most probable of some pLSA topic."""

    enabled: bool = False
    """`noisy_words: true` is short for this."""
    topics: int | None = Field(default=None, ge=1, le=10_000)
    """The number of topics. The default is the number of classes."""
    iterations: int = Field(default=60, ge=1, le=10_000)
    """Steps of expectation-maximisation."""

    def wiring(self, upstream: Upstream) -> Wiring | None:
        if not self.enabled:
            return None
        require(
            "mirror" not in upstream,
            "noisy_words may drop one word of a mirrored pair. Switch it or mirror off.",
        )
        return Wiring(
            rule="telling_words",
            needs=("words",),
            gives=("telling",),
            tables=("vocabulary", "topics"),
            fit_rule="topics",
            fit_needs=("words", *masks(upstream)),
            fit_tables=("vocabulary",),
        )

    def fit(self, training: Training) -> Table:
        from pictolex.compute.sparse import count_matrix
        from pictolex.filters.algorithms.plsa import fit_plsa, topical_words

        size = training.fitted["vocabulary"].notes["size"]
        records = training.records(training.balanced_rows(_IMAGES))
        counts = count_matrix((record["words"][kept(record)] for record in records), size)
        topics = self.topics or len(training.classes)
        seed = int(training.rng().integers(2**31))
        word_given_topic, _, likelihoods = fit_plsa(
            counts, topics, iterations=self.iterations, seed=seed
        )
        telling = topical_words(word_given_topic)
        columns = {
            "word": np.arange(size, dtype=np.int32),
            "telling": telling,
            "probability_by_topic": np.ascontiguousarray(word_given_topic.T, np.float32),
        }
        tally = {"words": size, "removed": int((~telling).sum())}
        notes = {"tally": tally, "remark": "The pLSA filter removed {:.1%} of the words."}
        return Table(columns, notes | {"log_likelihoods": list(map(float, likelihoods))})

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.compute.jit import check_array

        telling = fitted["topics"].columns["telling"]
        check_array(telling, (fitted["vocabulary"].notes["size"],), bool)
        return lambda record: {"telling": telling[record["words"]]}

    def tally(self, given: Record) -> dict[str, int]:
        return {"regions": len(given["telling"]), "removed": int((~given["telling"]).sum())}
