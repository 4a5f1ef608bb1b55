"""Telling that an image is like none of the classes, with a small Gaussian process.

An image's blocks make one unit vector x. With the training images' vectors as the rows of X, and
LL' = XX' + ridge, the process gives two signs of novelty:

    variance   1 - |L⁻¹X x|², the part of x that no training image explains
    fit        the highest class score, each over the fourth root of its class's usual one

Each is standardised on left-out training images, so `novelty` counts standard deviations. The
variance finds what is like nothing, even among two classes, and the fit what lies between classes.
"""

from collections.abc import Sequence

import numpy as np

from pictolex.classifiers.machines.solvers import leave_groups_out
from pictolex.classifiers.machines.vectors import Int8Matrix
from pictolex.core.folds import can_hold_out
from pictolex.core.records import Block, Columns, Record, Table
from pictolex.core.training import Training
from pictolex.models.search import count_sketch

f32 = np.float32
_MOST_IMAGES, _MOST_NUMBERS = 2500, 8192
_RIDGE, _VARIANCE_WEIGHT, _FAMILIAR = 0.01, 0.75, 0.95


def fit_novelty(training: Training, blocks: Sequence[Block]) -> Table:
    """A row of weights for each class, and then the rows of L⁻¹X."""
    from scipy.linalg import cholesky
    from scipy.linalg.lapack import strtri

    from pictolex.compute.threads import map_in_batches

    some = training.subset(training.balanced_rows(_MOST_IMAGES))
    unit = np.array(list(map_in_batches(lambda own: _unit(own, blocks), some.records(), 16)))
    vectors, targets = Int8Matrix.of_dense(unit), some.targets.astype(f32)
    gram = vectors.gram("linear") + f32(_RIDGE) * np.eye(len(some), dtype=f32)
    root = strtri(cholesky(gram, lower=True), lower=True)[0]
    coefficients = root.T @ (root @ targets)
    rows = Int8Matrix.of_dense(vectors.combine(np.hstack([coefficients, root.T])))

    errors, variances = leave_groups_out(root, coefficients, some.groups)
    # A blank image has no length, and nothing explains it.
    scores, variances = targets - errors, variances - _RIDGE + 1 - vectors.squares()
    fair = can_hold_out(some.strata, some.groups)
    fair |= not fair.any()
    usual = (scores * targets)[fair].sum(0) / np.maximum(targets[fair].sum(0), 1)
    # A class with too few images to tell gets the mean of the others.
    usual = np.where(usual > 0.01, usual, max(usual.mean(), 0.01))
    signs = _signs(scores, variances, usual)[fair]
    scales = np.array([1, _VARIANCE_WEIGHT]) / (signs.std(0) + 1e-3)
    joint = signs @ scales
    scales /= joint.std() + 1e-3
    # The images may be a balanced sample, but the share that is flagged is of the whole set.
    weights = (training.class_sizes / np.maximum(some.class_sizes, 1))[some.strata[fair]]
    known = (signs - signs.mean(0)) @ scales
    share = min(1, _FAMILIAR * (1 + 1 / len(known)))
    threshold = np.quantile(known, share, weights=weights, method="inverted_cdf")
    notes = {"usual": usual, "mean": signs.mean(0), "scales": scales, "threshold": threshold}
    columns = dict(zip(("weights", "weights_step"), rows.columns(), strict=True))
    return Table(columns, {name: value.tolist() for name, value in notes.items()})


class Novelty:
    """A fitted table, as a function from encoded images to `novelty` and `unfamiliar`."""

    def __init__(self, table: Table, blocks: Sequence[Block]) -> None:
        rows = Int8Matrix.of(table.columns["weights"], table.columns["weights_step"])
        self._products, self._notes, self._blocks = rows.against("linear"), table.notes, blocks

    def __call__(self, records: Sequence[Record]) -> Columns:
        notes, vectors = self._notes, np.array([_unit(own, self._blocks) for own in records])
        scores, spanned = np.hsplit(
            self._products(Int8Matrix.of_dense(vectors)), [len(notes["usual"])]
        )
        signs = _signs(scores, 1 - np.square(spanned).sum(1), np.array(notes["usual"]))
        novelty = ((signs - notes["mean"]) * notes["scales"]).sum(1)
        return {"novelty": novelty, "unfamiliar": novelty > notes["threshold"]}


def _signs(scores: np.ndarray, variances: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return np.column_stack([-(scores / usual**0.25).max(1), variances])


def _unit(record: Record, blocks: Sequence[Block]) -> np.ndarray:
    """All the blocks as one vector of length 1. Counts enter by their square roots."""
    parts = []
    for block in blocks:
        values = record[block.name]
        if block.form == "sentences":
            words = np.concatenate([*values, np.empty(0, np.int32)])
            values = np.sqrt(
                np.bincount(words % _MOST_NUMBERS, minlength=_MOST_NUMBERS) / max(len(words), 1)
            )
        elif block.form == "sparse":
            values = np.bincount(record[block.columns[1]] % _MOST_NUMBERS, values, _MOST_NUMBERS)
        elif block.form == "bytes":
            values = values * f32(record[block.columns[1]])
        else:
            values = np.copysign(np.sqrt(np.abs(values)), values)
        parts.append(values)
    vector = np.concatenate(parts, dtype=f32)
    vector = count_sketch(vector, _MOST_NUMBERS) if len(vector) > _MOST_NUMBERS else vector
    return vector / (np.sqrt(np.square(vector).sum()) or f32(1))
