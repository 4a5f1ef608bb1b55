"""The locator: a linear model of a network's patches, which says where each keyword is.

The classifier may know a boat by the water round it. The locator is fitted so that keywords compete
for patches (`tasks.keywords.patches`), from the same keywords of whole images.
"""

import numpy as np

from pictolex.core.records import Record, Table
from pictolex.core.task import Task
from pictolex.core.training import Training
from pictolex.features.network import Patches
from pictolex.models.chain import Chain, Reader

LOCATOR = "locator"
"""The name of its table and of its rule."""
_MOST_NUMBERS, _MOST_PATCHES = 40_000_000, 256


def patch_reader(task: Task, chain: Chain) -> Reader | None:
    """How to get what a locator works on, if this task and this main branch have one."""
    if task.has_keywords and any(isinstance(link.stage, Patches) for link in chain.links):
        return chain.reader(("descriptors", "grids"))
    return None


def fit_locator(training: Training) -> Table:
    """A row of weights for each keyword."""
    from pictolex.tasks.keywords.patches import fit_patch_weights, patch_vectors

    def sample(record: Record) -> np.ndarray:
        patches = _grid(record).reshape(-1, record["descriptors"].shape[1])
        return patches[training.draw(record["sha256"], len(patches), _MOST_PATCHES)]

    rows = training.balanced_rows(_MOST_NUMBERS // sample(next(training.records(slice(1)))).size)
    samples = list(map(sample, training.records(rows)))
    fewest = min(map(len, samples))
    mean = np.mean([own.mean(0) for own in samples], axis=0)
    vectors = np.array([patch_vectors(own - mean)[_spaced(len(own), fewest)] for own in samples])
    weights = fit_patch_weights(vectors, training.targets[rows])
    columns = {"label": np.array(training.classes, object), "weights": weights.T.copy()}
    return Table(columns, {"mean": mean.tolist()})


def patch_log_odds(locator: Table, record: Record) -> np.ndarray:
    """(keywords, rows, columns): each keyword against none, at each patch of one image."""
    from pictolex.tasks.keywords import patches

    grid = _grid(record) - np.array(locator.notes["mean"], np.float32)
    vectors = patches.with_neighbours(patches.patch_vectors(grid.reshape(-1, grid.shape[2])))
    return (locator.columns["weights"] @ vectors.T).reshape(-1, *grid.shape[:2])


def _grid(record: Record) -> np.ndarray:
    """The (rows, columns, length) descriptors of the first view, which is the upright one."""
    rows, columns = record["grids"][0, :2]
    return record["descriptors"][: rows * columns].reshape(rows, columns, -1)


def _spaced(length: int, count: int) -> np.ndarray:
    return np.arange(count) * length // count
