"""Choosing settings by cross-validation on the training images."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from pictolex.classifiers.correction import Correction, corrected
from pictolex.classifiers.machines.solvers import Problem, Solver
from pictolex.core.folds import can_hold_out
from pictolex.core.task import HeldOut
from pictolex.core.training import Training

Choice = dict[str, float]


def cross_validate(
    solver: Solver,
    problem: Callable[[Choice], Problem],
    grid: Mapping[str, Sequence[float]],
    training: Training,
    balanced: bool,
) -> tuple[dict[str, Any], HeldOut]:
    """Notes on the settings that do best on held-out images, and those images' corrected scores."""
    task, sizes = training.task, training.class_sizes
    rows = np.flatnonzero(can_hold_out(training.strata, training.groups))
    corrects = balanced and task.needs_correction(sizes)

    @cache
    def held_out(*values: float) -> tuple[HeldOut, Correction]:
        own = problem(dict(zip(grid, values, strict=True)))
        scores = solver.held_out_scores(own, training.strata, training.groups)[rows]
        correction = task.correction(training.held_out(rows, scores), sizes) if corrects else {}
        return training.held_out(rows, corrected(scores, correction)), correction

    choice, tried = coordinate_search(grid, lambda own: task.quality(held_out(*own.values())[0]))
    best, correction = held_out(*choice.values())
    return {"chosen": choice, "tried": tried, "correction": correction}, best


def coordinate_search(
    grid: Mapping[str, Sequence[float]], quality: Callable[[Choice], float]
) -> tuple[Choice, list[dict[str, float]]]:
    """The best choice on a grid, and every choice that was tried, with its quality.

    Each setting in turn starts from its middle value, and moves for as long as that helps.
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
