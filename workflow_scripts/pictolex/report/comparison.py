"""How sure one can be that one method beats another on the same test images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pictolex.core.stage import Table

_RESAMPLES = 1000
_MOST_UNITS = 1000


class Outcomes(NamedTuple):
    """(units, classes) counts over all repeats. A unit is a group, or several in a large set."""

    tested: np.ndarray
    right: np.ndarray


def outcomes(predictions: Sequence[Table]) -> Outcomes:
    """From one method's prediction tables. An image tested in several repeats stays one unit."""
    tested = [
        {n: v[p.columns["split"] == "test"] for n, v in p.columns.items()} for p in predictions
    ]
    group, label, guess = (
        np.concatenate([t[n] for t in tested]) for n in ("group", "label", "predicted")
    )
    number = {name: index for index, name in enumerate(predictions[0].notes["classes"])}
    units = np.unique(group, return_inverse=True)[1] % _MOST_UNITS
    cells = units * len(number) + np.array([number[name] for name in label])
    shape = (units.max() + 1, len(number))
    counts = (np.bincount(cells, own, np.prod(shape)) for own in (None, label == guess))
    return Outcomes(*(own.reshape(shape).astype(np.float32) for own in counts))


def paired_interval(first: Outcomes, second: Outcomes) -> tuple[float, float]:
    """The 95% bootstrap interval of the first's lead in mean per-class accuracy.

    Both are scored on the same resampled units, so what is hard for both cancels out.
    """
    units = len(first.tested)
    draws = np.random.default_rng(0).integers(units, size=(_RESAMPLES, units))
    draws += units * np.arange(_RESAMPLES)[:, None]
    weights = (
        np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float32)
    )
    tested = weights @ first.tested
    leads = (weights @ (first.right - second.right)) / np.maximum(tested, 1)
    low, high = np.percentile(leads.sum(1) / (tested > 0).sum(1), [2.5, 97.5])
    return float(low), float(high)
