"""Finding faulty images that are hidden among the good ones.

Holding one out is not enough, since faults of one kind vouch for each other. So two rough measures
that a few images cannot sway pick out a doubtful tenth: the patch check with very few patches
remembered, and each cell's distance to its fifth nearest image. The checks are fitted without that
tenth, and whichever image then scores far out is taken for faulty. Reweighted robust estimators
work in the same two steps (Rousseeuw and Van Driessen 1999).
"""

from dataclasses import replace

import numpy as np

from pictolex.classifiers.inspection.detector import Detector, Fitter, peak
from pictolex.classifiers.inspection.joining import Joint
from pictolex.classifiers.inspection.patches import ROUGH_MEMORY
from pictolex.compute.threads import in_parallel

_ONE_IN, _FEWEST_GROUPS = 10, 5
_MOST_ALIKE = 5
_FAR_OUT, _FAR_OUT_OF_CORE = 4, 5  # Without its doubtful tenth, a set spreads a fifth less.


def hidden_faults(fitter: Fitter) -> np.ndarray:
    """The rows of the images that are probably faulty: at most a tenth of them all."""
    groups, rows = fitter.groups, np.arange(len(fitter.groups))
    if not (most := len(rows) // _ONE_IN):
        return rows[:0]
    doubtful = np.argsort(-_doubts(fitter, min(most, _MOST_ALIKE)), kind="stable")[:most]
    if len(set(groups[core := np.delete(rows, doubtful)])) < min(_FEWEST_GROUPS, len(set(groups))):
        return rows[:0]
    table, held_out = fitter(core)
    detector = Detector(table, fitter.read.blocks)
    peaks = np.array(list(in_parallel(detector.peaks, (fitter.records[row] for row in doubtful))))
    # Far out is far out, even for a check whose scores scatter.
    joint = fitter.joint(held_out)._replace(handicap=fitter.handicaps)
    return doubtful[joint(peaks) > _FAR_OUT_OF_CORE]


def without_far_out(scores: np.ndarray) -> np.ndarray:
    """The rows of further images' scores, less those that are probably of faulty images."""
    highest = np.argsort(-scores, kind="stable")[: len(scores) // _ONE_IN]
    return np.delete(np.arange(len(scores)), highest[scores[highest] > _FAR_OUT])


def _doubts(fitter: Fitter, rank: int) -> np.ndarray:
    rough = replace(fitter, checks=fitter.checks[:1], memory=ROUGH_MEMORY)
    apart = _isolation(fitter.read.places("layout", fitter.records), fitter.groups, rank)
    peaks = np.column_stack([rough(np.arange(len(apart)))[1], list(map(peak, apart))])
    return Joint.fit(peaks, np.zeros(2))(peaks)


def _isolation(vectors: np.ndarray, groups: np.ndarray, rank: int) -> np.ndarray:
    """(images, places) squared distances to the `rank`th nearest image of another group."""
    is_own = groups[:, None] == groups
    rank = min(rank, (~is_own).sum(1).min())

    def of_place(place: int) -> np.ndarray:
        rows = vectors[:, place] - vectors[:, place].mean(0)
        squares = np.square(rows).sum(1)
        distances = np.where(is_own, np.inf, squares[:, None] + squares - 2 * rows @ rows.T)
        return np.partition(distances, rank - 1, axis=1)[:, rank - 1]

    distances = np.column_stack(list(in_parallel(of_place, range(vectors.shape[1]))))
    return distances / (distances.mean(0) + distances.mean() + 1e-12)
