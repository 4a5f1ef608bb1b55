"""The random descriptors from which projections and vocabularies are learnt."""

import math
from importlib import import_module

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.records import PLACES, Table, relative_places
from pictolex.core.stage import Stage, Upstream, Wiring, turns
from pictolex.core.training import Training

_PER_IMAGE = 250  # A larger sample uses more images, not more descriptors of each.


class Sample(Stage):
    """Equally many descriptors from each of some training images."""

    size: int
    images: int = 1000
    """How many images it is drawn from, if that is enough."""
    mirror_of: str = ""
    """With `mirror`, the module whose `mirror_order` fits the descriptors."""

    def wiring(self, upstream: Upstream) -> Wiring:
        facts = ("mirror",) if self.mirror_of else ()
        needs = ("descriptors", *PLACES, *turns(upstream))
        return Wiring(fit_rule="sample", fit_needs=needs, facts=facts)

    def fit(self, training: Training) -> Table:
        rows = training.balanced_rows(max(self.images, self.size // _PER_IMAGE))
        quota = math.ceil(self.size / len(rows))
        parts = []
        for record in training.records(rows):
            drawn = training.draw(record["sha256"], len(record["x"]), quota)
            owners = np.full(len(drawn), record["sha256"], object)
            parts.append((owners, *relative_places(record, drawn), record["descriptors"][drawn]))
        names = ("sha256", "relative_x", "relative_y", "descriptor")
        columns = dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        order = import_module(self.mirror_of).mirror_order().tolist() if self.mirror_of else None
        return Table(columns, {"mirror_order": order})


def require_descriptors(sample: Table, count: int, purpose: str) -> None:
    """Stop if the training images have too few descriptors."""
    if (found := len(sample.columns["descriptor"])) < count:
        raise InputError(
            f"The training images give {found:,} descriptors, too few for {purpose}. Lower "
            "vocabulary.size, or get more descriptors: more training images, a smaller "
            "features.stride or a larger features.min_side."
        )
