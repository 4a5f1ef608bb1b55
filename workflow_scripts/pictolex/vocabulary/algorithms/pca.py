"""Principal components of descriptors."""

import numpy as np

from pictolex.vocabulary.mirror import Mirror


def principal_axes(
    points: np.ndarray, size: int, mirror: Mirror | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mean, and for the `size` strongest axes their directions, variances and mirror signs.

    With a `mirror` the points count mirrored too. Each axis is then either unchanged by the mirror
    (sign 1) or reversed (sign -1), so mirroring a projected point only changes signs.
    """
    points = points.astype(np.float32)
    mean = points.mean(0, dtype=np.float64)
    identity = np.eye(len(mean))
    if mirror:
        mean = (mean + mirror(mean)) / 2
    points -= mean
    covariance = (points.T @ points).astype(np.float64) / len(points)
    # The two kinds of axis are found apart, as equal variances would let a solver mix them.
    signs, basis = np.linalg.eigh(mirror(identity) if mirror else identity)
    found = []
    for sign in (1, -1):
        part = basis[:, np.rint(signs) == sign]
        variances, axes = np.linalg.eigh(part.T @ covariance @ part)
        found += [(v, axis, sign) for v, axis in zip(variances, (part @ axes).T, strict=True)]
    strongest = sorted(found, key=lambda axis: -axis[0])[:size]
    variances, axes, signs = (np.array(part, np.float32) for part in zip(*strongest, strict=True))
    return mean.astype(np.float32), axes, variances, signs
