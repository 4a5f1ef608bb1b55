"""Kernel machines over several blocks of vectors, for few images or very many.

The kernel is the weighted sum of the blocks' kernels, plus 1 for the bias. A block's weight is the
product of its tags' weights, so that `layout: 0` leaves out every block that knows of layout.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pictolex.classifiers.additive import feature_map
from pictolex.classifiers.selection import Choice, climb, soft_accuracy
from pictolex.classifiers.solvers import Problem, Solver
from pictolex.classifiers.vectors import Bytes, Floats, Vectors
from pictolex.compute.threads import read_ahead

f32 = np.float32
Blocks = Mapping[str, Vectors]
Tags = Mapping[str, tuple[str, ...]]
_PASSES = 5


class Examples(NamedTuple):
    """The training images' (images, classes) targets, their costs at C = 1, and their groups."""

    targets: np.ndarray
    costs: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, classes: int, groups: np.ndarray, balanced: bool) -> "Examples":
        """With `balanced`, every class has the same total cost."""
        targets = np.where(labels[:, None] == np.arange(classes), f32(1), f32(-1))
        costs = len(labels) / (classes * np.bincount(labels)[labels])
        return cls(targets, (costs if balanced else np.ones_like(costs)).astype(f32), groups)


@dataclass(frozen=True)
class Machine:
    """Scores are the similarities to `anchors`, times `coefficients`, plus `bias`.

    The anchors are support vectors or, if there are no coefficients, one weight vector a class.
    """

    kernel: str
    anchors: Blocks
    weights: Mapping[str, float]
    coefficients: np.ndarray | None
    bias: np.ndarray

    def scorer(self) -> Callable[[Blocks], np.ndarray]:
        """The function from blocks to (images, classes) scores."""
        linear = self.coefficients is None
        compare = {
            name: anchors.against("linear" if linear else self.kernel)
            for name, anchors in self.anchors.items()
        }
        mix = None if self.coefficients is None else Floats(self.coefficients.T).against("linear")

        def score(blocks: Blocks) -> np.ndarray:
            used = {name: blocks[name] for name in compare}
            used = dict(linearised(used, self.kernel)) if linear else used
            total: Any = sum(f32(self.weights[name]) * compare[name](used[name]) for name in used)
            return (mix(Floats(total)) if mix else total) + self.bias

        return score


def linearised(blocks: Blocks, kernel: str) -> Blocks:
    """Vectors whose dot products are the kernel, or close to it."""
    if kernel == "linear":
        return blocks
    return {
        name: Bytes.of_dense(feature_map(kernel, block.matrix())) for name, block in blocks.items()
    }


def block_weights(tags: Tags, choice: Choice) -> dict[str, float]:
    """The weights above 0. They add up to the number of untagged blocks, so C keeps its meaning."""
    weights = {name: math.prod(choice[tag] for tag in own) for name, own in tags.items()}
    scale = sum(not own for own in tags.values()) / sum(weights.values())
    return {name: weight * scale for name, weight in weights.items() if weight}


class KernelMatrices:
    """Some images' kernel matrices, one for each set of tags, ready to be mixed."""

    def __init__(self, blocks: Blocks, tags: Tags, kernel: str) -> None:
        self.tags = tags
        self._grams: dict[tuple[str, ...], np.ndarray] = {}
        for name, block in blocks.items():
            self._grams[tags[name]] = block.gram(kernel) + self._grams.get(tags[name], f32(0))

    def problem(self, examples: Examples, choice: Choice) -> Problem:
        """What the solver gets for one choice of weights and C."""
        weights = {self.tags[name]: w for name, w in block_weights(self.tags, choice).items()}
        gram = np.ones((len(examples.costs),) * 2, f32)
        for tags, weight in weights.items():
            gram += f32(weight) * self._grams[tags]
        return Problem(gram, examples.targets, f32(choice["C"]) * examples.costs)

    def typical_size(self) -> float:
        """A vector's mean similarity to itself, rounded to a power of ten: the unit of 1 / C."""
        return 10.0 ** round(math.log10(float(self._grams[()].diagonal().mean()) or 1))

    def choose(
        self, solver: Solver, examples: Examples, ladders: Mapping[str, Sequence[float]]
    ) -> tuple[Choice, list[dict[str, float]]]:
        """The weights and C that classify held-out training images best, and all those tried."""
        labels = examples.targets.argmax(1)

        def quality(choice: Choice) -> float:
            scores = solver.held_out_scores(self.problem(examples, choice), examples.groups)
            return soft_accuracy(scores, labels)

        return climb(ladders, quality)


def fit_at_once(
    solver: Solver, problem: Problem, blocks: Blocks, weights: Mapping[str, float], kernel: str
) -> Machine:
    """The exact solution, for as many images as have a kernel matrix that fits in memory."""
    zeros = np.zeros_like(problem.targets)
    coefficients = solver.solve(problem, zeros, zeros)
    bias = coefficients.sum(0)
    if kernel == "linear":
        anchors = {
            name: blocks[name].of_dense(blocks[name].combine(coefficients)) for name in weights
        }
        return Machine(kernel, anchors, weights, None, bias)
    support = coefficients.any(1)
    vectors = {name: Floats(blocks[name].matrix()[support]) for name in weights}
    return Machine(kernel, vectors, weights, coefficients[support], bias)


def fit_in_passes(
    solver: Solver,
    read: Callable[[], Iterable[tuple[slice, Blocks]]],
    examples: Examples,
    tags: Tags,
    choice: Choice,
    kernel: str,
) -> Machine:
    """A linear machine for any number of images, which `read` streams in batches.

    Each batch's part of the dual problem is solved exactly while the rest stands still, and the
    weight vectors carry what the other batches contribute (Yu et al. 2012).
    """
    weights = block_weights(tags, choice)
    coefficients = np.zeros_like(examples.targets)
    sums: dict[str, np.ndarray] = {}
    machine = Machine("linear", {}, weights, None, coefficients.sum(0))
    for _ in range(_PASSES):
        for rows, batch in read_ahead(read()):
            blocks = linearised({name: batch[name] for name in weights}, kernel)
            part = Examples(*(column[rows] for column in examples))
            problem = KernelMatrices(blocks, tags, "linear").problem(part, choice)
            scores = machine.scorer()(blocks) if sums else np.zeros_like(part.targets)
            change = solver.solve(problem, coefficients[rows], scores) - coefficients[rows]
            coefficients[rows] += change
            for name, block in blocks.items():
                sums[name] = block.combine(change) + sums.get(name, f32(0))
            anchors = {name: block.of_dense(sums[name]) for name, block in blocks.items()}
            machine = Machine("linear", anchors, weights, None, coefficients.sum(0))
    return Machine(kernel, machine.anchors, weights, None, machine.bias)
