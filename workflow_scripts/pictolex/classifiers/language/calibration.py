"""Calibration: from the language models' scores to class scores that compare fairly.

A varied class spreads its probability thinly, and so loses on its own images. Kernel ridge
regression with a Gaussian kernel, fitted on held-out scores, learns what the scores of each class's
images look like.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pictolex.classifiers.correction import corrected
from pictolex.classifiers.machines.machine import Examples
from pictolex.classifiers.machines.selection import Choice, cross_validate
from pictolex.classifiers.machines.solvers import Problem, Squared
from pictolex.classifiers.machines.vectors import FloatMatrix
from pictolex.core.task import HeldOut
from pictolex.core.training import Training

f32 = np.float32
# Saved models call the Gaussian kernel's gamma `sharpness`.
_GAMMA = "sharpness"
_GRID = {_GAMMA: (0.03, 0.1, 0.3, 1, 3), "C": (1, 3, 10, 30, 100)}


def fit_calibration(
    profiles: np.ndarray, training: Training, balanced: bool
) -> tuple[dict[str, np.ndarray], dict[str, Any], HeldOut]:
    """Columns with a row for each image, notes, and the regression's own held-out scores."""
    # Scaled so that two images are at a squared distance of 2, on average.
    mean, spread = profiles.mean(0), profiles.std(0) * np.sqrt(profiles.shape[1]) + 1e-6
    support_vectors = FloatMatrix(((profiles - mean) / spread).astype(f32))
    distances = _distances_to(support_vectors)(support_vectors)
    examples = Examples.of(training, balanced)

    def problem(choice: Choice) -> Problem:
        gram = _gaussian(distances, choice)
        return Problem(gram, examples.targets, f32(choice["C"]) * examples.costs)

    notes, held_out = cross_validate(Squared(), problem, _GRID, training, balanced)
    zeros = np.zeros_like(examples.targets)
    columns = {
        "profile": support_vectors.values,
        "coefficient_by_class": Squared().solve(problem(notes["chosen"]), zeros, zeros),
    }
    return columns, notes | {"mean": mean.tolist(), "spread": spread.tolist()}, held_out


def calibrated(
    columns: Mapping[str, np.ndarray], notes: Mapping[str, Any]
) -> Callable[[np.ndarray], np.ndarray]:
    """The function from (images, numbers) profiles to (images, classes) scores."""
    distances = _distances_to(FloatMatrix(columns["profile"]))
    mix = FloatMatrix(columns["coefficient_by_class"].T).against("linear")
    mean, spread = (np.array(notes[name], f32) for name in ("mean", "spread"))

    def score(profiles: np.ndarray) -> np.ndarray:
        scaled = FloatMatrix((profiles.astype(f32) - mean) / spread)
        scores = mix(FloatMatrix(_gaussian(distances(scaled), notes["chosen"])))
        return corrected(scores, notes.get("correction"))

    return score


def _gaussian(distances: np.ndarray, choice: Choice) -> np.ndarray:
    """The kernel, plus 1 for the bias."""
    return np.exp(-f32(choice[_GAMMA]) * distances) + 1


def _distances_to(support_vectors: FloatMatrix) -> Callable[[FloatMatrix], np.ndarray]:
    products, squares = support_vectors.against("linear"), support_vectors.squares()
    return lambda others: np.square(others.values).sum(1)[:, None] + squares - 2 * products(others)
