"""Training images' scores from fits that saw neither them nor their groups."""

from collections.abc import Iterable, Sequence

import numpy as np

from pictolex.compute.threads import batches, in_parallel
from pictolex.core.errors import InputError
from pictolex.core.folds import fold_masks
from pictolex.core.records import Block, Table
from pictolex.core.stage import Classifier
from pictolex.core.task import HeldOut
from pictolex.core.training import Training

_BATCH = 64


def refitted(
    classifier: Classifier, training: Training, blocks: Sequence[Block], folds: Iterable[np.ndarray]
) -> HeldOut:
    """The scores of each fold's rows, by fitting the classifier on all the other rows."""
    scores = np.zeros((len(training), len(training.classes)))
    is_scored = np.zeros(len(training), bool)
    for held in folds:
        if held.all():
            raise InputError("All the images are in one group, so none can be held out. Add more.")
        score = classifier.prepare(_fit(classifier, training.subset(~held), blocks), blocks)
        parts = in_parallel(score, batches(training.records(held), _BATCH))
        scores[held], is_scored[held] = np.concatenate(list(parts)), True
    return training.held_out(np.flatnonzero(is_scored), scores[is_scored])


def every_score(classifier: Classifier, training: Training, blocks: Sequence[Block]) -> HeldOut:
    """Every image's. The classifier's own serve as far as they go, as they are the cheapest."""
    scores = np.full((len(training), len(training.classes)), np.nan)
    for table in _fit(classifier, training, blocks).values():
        if own := getattr(table, "held_out", None):
            scores[own.rows] = own.scores
    is_missing = np.isnan(scores[:, 0])
    folds = [own for own in fold_masks(training.strata, training.groups) if is_missing[own].any()]
    rest = refitted(classifier, training, blocks, folds)
    scores[is_missing] = rest.scores[is_missing[rest.rows]]
    return training.held_out(np.arange(len(training)), scores)


def _fit(classifier: Classifier, training: Training, blocks: Sequence[Block]) -> dict[str, Table]:
    return {rule: classifier.fit(rule, training, blocks) for rule in classifier.fit_rules}
