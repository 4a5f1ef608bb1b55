"""Choosing settings by cross-validation on the training images."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

Choice = dict[str, float]


def soft_accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    """Mean per-class accuracy, with partial credit near the boundary.

    Plain accuracy moves in steps and ties, which on a small set makes the choice a matter of luck.
    """
    if not len(labels):
        return 0.0
    rows = np.arange(len(labels))
    rivals = scores.copy()
    rivals[rows, labels] = -np.inf
    width = 0.5 * (scores - scores.mean(1, keepdims=True)).std() + 1e-12
    credit = 0.5 + 0.5 * np.tanh((scores[rows, labels] - rivals.max(1)) / width)
    counts = np.bincount(labels)
    return float(np.mean(np.bincount(labels, credit)[counts > 0] / counts[counts > 0]))


def coordinate_search(
    grid: Mapping[str, Sequence[float]], quality: Callable[[Choice], float]
) -> tuple[Choice, list[dict[str, float]]]:
    """The best choice found by moving one setting a index at a time, from the middle of each values.

    Also returns every choice that was tried, with its quality.
    """
    indices = {name: len(values) // 2 for name, values in grid.items()}
    tried: dict[tuple[int, ...], dict[str, float]] = {}

    def choice(at: dict[str, int]) -> Choice:
        return {name: grid[name][index] for name, index in at.items()}

    def measure(at: dict[str, int]) -> float:
        if (key := tuple(at.values())) not in tried:
            tried[key] = choice(at) | {"quality": quality(choice(at))}
        return tried[key]["quality"]

    for name, values in grid.items():
        for move in (1, -1):
            while 0 <= (index := indices[name] + move) < len(values):
                if measure(indices | {name: index}) <= measure(indices):
                    break
                indices[name] = index
    return choice(indices), list(tried.values())
