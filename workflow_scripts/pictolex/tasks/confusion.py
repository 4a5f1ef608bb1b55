"""How likely each label is, given which labels the images with like probabilities carry.

A classifier cannot tell its own usual confusions from wrong labels: both make the given label
unlikely. But a usual confusion recurs, and a wrong label does not. So each image's probabilities p
are compared with the other images' q by the Bhattacharyya coefficient B = Σ √(pq), and those images
vote for their labels with the weight exp(gamma B). The result is the geometric mean of p and the
votes.
"""

import numpy as np

from pictolex.compute.threads import in_parallel, spans

_GAMMA = 12
_ROWS = 512


def with_usual_confusions(
    probabilities: np.ndarray, targets: np.ndarray, groups: np.ndarray, voters: np.ndarray
) -> np.ndarray:
    """(images, classes) probabilities. The rows `voters` vote, but never on their own group."""
    roots = np.sqrt(probabilities).astype(np.float32)
    # Every class has the same say, however many images it has.
    ballots = (targets[voters] / np.maximum(targets[voters].sum(0), 1)).astype(np.float32)

    def votes(rows: slice) -> np.ndarray:
        weights = np.exp(_GAMMA * (roots[rows] @ roots[voters].T - 1))
        return (weights * (groups[rows, None] != groups[voters])) @ ballots

    floor = np.exp(-_GAMMA)  # What an image with nothing in common gives.
    joint = roots * np.sqrt(
        np.concatenate(list(in_parallel(votes, spans(len(roots), _ROWS)))) + floor
    )
    return joint / joint.sum(1, keepdims=True)
