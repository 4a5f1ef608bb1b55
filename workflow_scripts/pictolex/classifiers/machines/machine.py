"""Kernel machines over several blocks of vectors, for few images or very many.

The kernel is the weighted sum of the blocks' kernels, plus 1 for the bias. A block's weight is the
product of its tags' weights, so that `layout: 0` leaves out every block that knows of layout.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pictolex.classifiers.machines.additive import additive_terms, feature_map
from pictolex.classifiers.machines.selection import Choice
from pictolex.classifiers.machines.solvers import Problem, Solver
from pictolex.classifiers.machines.triangles import add_lower, diagonal, triangle_size, weighted_sum
from pictolex.classifiers.machines.vectors import FloatMatrix, Int8Matrix, SparseMatrix, Vectors
from pictolex.compute.threads import read_ahead
from pictolex.core.training import Training

f32 = np.float32
_TINY = f32(1e-12)
Blocks = Mapping[str, Vectors]
Tags = Mapping[str, tuple[str, ...]]


class Examples(NamedTuple):
    """The training images' (images, classes) targets of +1 and -1, and their costs at C = 1."""

    targets: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, training: Training, balanced: bool) -> "Examples":
        """With `balanced`, the costs make every class count alike."""
        costs = np.ones(len(training))
        if balanced:
            costs = training.task.weights(training.strata, training.classes)
        return cls(np.where(training.targets, f32(1), f32(-1)), costs.astype(f32))


@dataclass(frozen=True)
class Machine:
    """Scores are the similarities to `support_vectors`, times `coefficients`, plus `bias`.

    A linear machine has no coefficients, and keeps one weight vector a class in their place.
    """

    kernel: str
    support_vectors: Blocks
    weights: Mapping[str, float]
    coefficients: np.ndarray | None
    bias: np.ndarray

    def scorer(self) -> Callable[[Blocks], np.ndarray]:
        """The function from blocks to (images, classes) scores."""
        linear = self.coefficients is None
        compare = {
            name: vectors.against("linear" if linear else self.kernel)
            for name, vectors in self.support_vectors.items()
        }
        mix = (
            None
            if self.coefficients is None
            else FloatMatrix(self.coefficients.T).against("linear")
        )

        def score(blocks: Blocks) -> np.ndarray:
            used = {name: blocks[name] for name in compare}
            used = dict(linearised(used, self.kernel)) if linear else used
            total: Any = sum(f32(self.weights[name]) * compare[name](used[name]) for name in used)
            return (mix(FloatMatrix(total)) if mix else total) + self.bias

        return score

    def factors(self, name: str, image: Vectors) -> np.ndarray:
        """(classes, length): what one image's numbers in a block are multiplied by in its scores.

        An additive kernel is a sum over bins, so each bin's part is divided by the bin itself.
        """
        weight, own = f32(self.weights[name]), self.support_vectors[name].matrix()
        if isinstance(image, SparseMatrix):
            return weight * own[:, image.rows.indices].toarray()
        if self.kernel == "linear" or not isinstance(image, FloatMatrix):
            return weight * (own if self.coefficients is None else self.coefficients.T @ own)
        bins = image.values[0]
        if self.coefficients is None:
            parts = (own * feature_map(self.kernel, image.values)).reshape(len(own), -1, len(bins))
            return weight * parts.sum(1) / np.maximum(bins, _TINY)
        parts = self.coefficients.T @ additive_terms(self.kernel, bins, own)
        return weight * parts / np.maximum(bins, _TINY)


def linearised(blocks: Blocks, kernel: str) -> Blocks:
    """Vectors whose dot products are the kernel, or close to it."""
    if kernel == "linear":
        return blocks
    return {
        name: Int8Matrix.of_dense(feature_map(kernel, block.values))
        if isinstance(block, FloatMatrix)
        else block
        for name, block in blocks.items()
    }


def block_weights(tags: Tags, choice: Choice) -> dict[str, float]:
    """Each block's weight, if above 0. Their sum is fixed, so that they do not rescale C."""
    weights = {name: math.prod(choice[tag] for tag in own) for name, own in tags.items()}
    scale = sum(not own for own in tags.values()) / sum(weights.values())
    return {name: weight * scale for name, weight in weights.items() if weight}


class KernelMatrices:
    """Some images' kernel matrices, one for each set of tags, ready to be mixed."""

    def __init__(self, blocks: Blocks, count: int, tags: Tags, kernel: str) -> None:
        self.tags, self._count = tags, count
        self._sets = list(dict.fromkeys(tags[name] for name in blocks))
        self._triangles = np.zeros((len(self._sets), triangle_size(count)), f32)
        for name, block in blocks.items():
            add_lower(block.gram(kernel), self._triangles[self._sets.index(tags[name])])

    def problem(self, examples: Examples, choice: Choice) -> Problem:
        """What the solver gets for one choice of weights and C."""
        by_set = {self.tags[name]: w for name, w in block_weights(self.tags, choice).items()}
        weights = np.array([by_set.get(own, 0) for own in self._sets], f32)
        gram = weighted_sum(self._triangles, weights, self._count)
        return Problem(gram, examples.targets, f32(choice["C"]) * examples.costs)

    def typical_size(self) -> float:
        """The kernel's mean diagonal, rounded to a power of ten. The grid of C is divided by it."""
        mean = diagonal(self._triangles[self._sets.index(())], self._count).mean()
        return 10.0 ** round(math.log10(float(mean) or 1))


def fit_at_once(
    solver: Solver, problem: Problem, blocks: Blocks, weights: Mapping[str, float], kernel: str
) -> Machine:
    """The exact solution, for as many images as have a kernel matrix that fits in memory."""
    zeros = np.zeros_like(problem.targets)
    coefficients = solver.solve(problem, zeros, zeros)
    bias = coefficients.sum(0)
    if kernel == "linear":
        support_vectors = {
            name: blocks[name].of_dense(blocks[name].combine(coefficients)) for name in weights
        }
        return Machine(kernel, support_vectors, weights, None, bias)
    support = coefficients.any(1)
    vectors = {name: blocks[name].of_dense(blocks[name].matrix()[support]) for name in weights}
    return Machine(kernel, vectors, weights, coefficients[support], bias)


class BlockDescent:
    """A linear machine for any number of images, which are streamed in batches.

    Block coordinate descent: each batch's dual coefficients are solved exactly while the others
    stay fixed, and the weight vectors carry what those contribute (Yu et al. 2012).
    """

    def __init__(
        self, solver: Solver, examples: Examples, tags: Tags, choice: Choice, kernel: str
    ) -> None:
        self._solver, self._examples, self._tags, self._choice = solver, examples, tags, choice
        self._coefficients = np.zeros_like(examples.targets)
        self._sums: dict[str, np.ndarray] = {}
        self._kernel, self._weights = kernel, block_weights(tags, choice)

    def run_pass(self, batches: Iterable[tuple[np.ndarray, Blocks]]) -> Machine:
        """Improve the solution on each batch of rows in turn, and return the pass's average.

        The last solution alone leans toward the last batch, by more than a rare class's margin.
        """
        sums, totals, count = self._sums, dict[str, np.ndarray](), 0
        total_bias = np.zeros(self._coefficients.shape[1], f32)
        for rows, batch in read_ahead(batches):
            blocks = linearised({name: batch[name] for name in self._weights}, self._kernel)
            part = Examples(*(column[rows] for column in self._examples))
            matrices = KernelMatrices(blocks, len(rows), self._tags, "linear")
            problem = matrices.problem(part, self._choice)
            old = self._coefficients[rows]
            scores = np.zeros_like(old)
            if sums:
                scores = self._machine(blocks, sums, self._coefficients.sum(0)).scorer()(blocks)
            self._coefficients[rows] = new = self._solver.solve(problem, old, scores)
            for name, block in blocks.items():
                sums[name] = block.combine(new - old) + sums.get(name, f32(0))
                totals[name] = sums[name] + totals.get(name, f32(0))
            total_bias += self._coefficients.sum(0)
            count += 1
        means = {name: total / count for name, total in totals.items()}
        return replace(self._machine(blocks, means, total_bias / count), kernel=self._kernel)

    def _machine(
        self, like: Blocks, vectors: Mapping[str, np.ndarray], bias: np.ndarray
    ) -> Machine:
        support_vectors = {name: block.of_dense(vectors[name]) for name, block in like.items()}
        return Machine("linear", support_vectors, self._weights, None, bias)
