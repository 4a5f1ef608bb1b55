"""A paired bootstrap, for how sure one can be that one method beats another.

Both methods are scored on the same resampled images, so what is hard for both cancels out.
"""

import numpy as np

_MOST_UNITS = 1000


def resampled_weights(groups: np.ndarray, resamples: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """Each row's unit, and how often each unit is drawn in each resample.

    A unit is a group, or in a large set, several. So an image of several repeats stays one unit.
    """
    units = np.unique(groups, return_inverse=True)[1] % _MOST_UNITS
    count = units.max() + 1
    return units, np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)


def interval(leads: np.ndarray) -> tuple[float, float]:
    """The middle 95% of the resamples' results."""
    low, high = np.percentile(leads, [2.5, 97.5])
    return float(low), float(high)
