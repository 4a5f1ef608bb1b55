"""One score from several checks, so that a check which sees nothing drowns none that does.

Each check's score is put on a common scale by its held-out scores of good images: z is how many
spreads its logarithm lies above their median. The joint score is a soft maximum,

    log(Σ w exp(2 z)) / 2.

The weights w say how far a check can be trusted, and come from the good images too. Where the
layout is fixed, good images' layout scores agree, to within about a fifth of their size. Where it
is not, they scatter, and a high one means little. So a check of spread s has w = (0.2 / s)⁶, from
1/64 to 1. The first check, of the patches, needs no fixed layout, and always has w = 1.
"""

from typing import NamedTuple

import numpy as np

_SHARPNESS, _TRUSTED_SPREAD, _DISTRUST = 2, 0.2, 6
_UPPER, _UPPER_IN_SPREADS = 0.85, 1.036  # A quantile, and where a normal distribution has it.
_USUAL_SPREAD, _USUAL_COUNT = 0.15, 4  # What a few images' own spread is averaged with.
_LEAST = 1e-9


class Joint(NamedTuple):
    """For each check: the median and the spread of its logarithm, and -log(w) / 2."""

    median: np.ndarray
    spread: np.ndarray
    handicap: np.ndarray

    @classmethod
    def fit(cls, held_out: np.ndarray, handicaps: np.ndarray) -> "Joint":
        """From (images, checks) scores of good images, and any handicaps known beforehand."""
        count = len(held_out)
        # Only the upper half counts, and never the highest score, which may be a hidden fault's.
        share = min(_UPPER, max(count - 2, 1) / (count - 1))
        median, upper = np.quantile(_log(held_out), [0.5, share], axis=0)
        squares = count * np.square((upper - median) / _UPPER_IN_SPREADS)
        spread = np.sqrt((squares + _USUAL_COUNT * _USUAL_SPREAD**2) / (count + _USUAL_COUNT))
        distrust = _DISTRUST / _SHARPNESS * np.log(np.clip(spread / _TRUSTED_SPREAD, 1, 2))
        distrust[0] = 0
        return cls(median, spread, distrust + handicaps)

    def votes(self, scores: np.ndarray) -> np.ndarray:
        """(..., checks): z less the handicap, which is what each check alone would score."""
        return (_log(scores) - self.median) / self.spread - self.handicap

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The joint score of (..., checks) scores."""
        return np.logaddexp.reduce(_SHARPNESS * self.votes(scores), axis=-1) / _SHARPNESS


def _log(scores: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(scores, _LEAST), dtype=np.float64)
