"""One-against-the-rest kernel machines, solved in the dual.

Class c's score is f(x) = Σ a[i, c] k(x, x_i), with targets y of +1 in the class and -1 outside it.
Both losses minimise |f|² / 2 + Σ cost[i] loss(f(x_i), y_i):

    hinge (the SVM):  max(0, 1 - y f)          squared (ridge):  (f - y)² / 2

A bias is a constant added to the kernel, and is the caller's to add.
"""

from typing import NamedTuple

import numpy as np

from pictolex.compute.jit import jit
from pictolex.compute.threads import in_parallel
from pictolex.core.folds import cross_validation

f32 = np.float32
_TOLERANCE = 2e-3
_SWEEPS = 1000


class Problem(NamedTuple):
    """Some images' kernel matrix, (images, classes) targets and costs."""

    gram: np.ndarray
    targets: np.ndarray
    costs: np.ndarray

    def subset(self, rows: np.ndarray) -> "Problem":
        """The problem for some of the images."""
        return Problem(self.gram[np.ix_(rows, rows)], self.targets[rows], self.costs[rows])


class Hinge:
    """The support vector machine, by dual coordinate descent (Hsieh et al. 2008)."""

    def solve(self, problem: Problem, start: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The best coefficients for these images, given their old ones and their present scores."""
        gram, costs = np.ascontiguousarray(problem.gram, f32), problem.costs.astype(f32)

        def one_class(index: int) -> np.ndarray:
            columns = (array[:, index].astype(f32) for array in (problem.targets, start, scores))
            return _descend(gram, costs, *columns)

        return np.column_stack(list(in_parallel(one_class, range(start.shape[1]))))

    def held_out_scores(
        self, problem: Problem, strata: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Each image's scores from a machine that saw neither it nor its group."""
        scores = np.zeros_like(problem.targets)
        for held in cross_validation(strata, groups):
            inside, outside = np.flatnonzero(~held), np.flatnonzero(held)
            zeros = np.zeros_like(scores[inside])
            coefficients = self.solve(problem.subset(inside), zeros, zeros)
            scores[outside] = problem.gram[np.ix_(outside, inside)] @ coefficients
        return scores


@jit
def _descend(
    gram: np.ndarray,
    costs: np.ndarray,
    targets: np.ndarray,
    coefficients: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    count = len(targets)
    order, state = np.arange(count), np.uint64(1)
    for _ in range(_SWEEPS):
        worst = f32(0)
        for turn in range(count):
            # A fresh order in each sweep converges far sooner than a fixed one.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = turn + np.int64(
                ((state >> np.uint64(32)) * np.uint64(count - turn)) >> np.uint64(32)
            )
            order[turn], order[other] = order[other], order[turn]
            image = order[turn]
            row, target = gram[image], targets[image]
            free = target * coefficients[image] + (f32(1) - target * scores[image]) / row[image]
            change = target * min(max(free, f32(0)), costs[image]) - coefficients[image]
            if change != 0:
                worst = max(worst, abs(change) * row[image])
                coefficients[image] += change
                for at in range(count):
                    scores[at] += change * row[at]
        if worst < _TOLERANCE:
            break
    return coefficients


class Squared:
    """Kernel ridge regression on the targets: one factorisation serves all classes."""

    def solve(self, problem: Problem, start: np.ndarray, scores: np.ndarray) -> np.ndarray:
        from scipy.linalg import cho_solve

        residuals = problem.targets - scores - start / problem.costs[:, None]
        return start + cho_solve((_factor(problem), True), f32(residuals), check_finite=False)

    def held_out_scores(
        self, problem: Problem, strata: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Leaves out one group at a time, in closed form."""
        from scipy.linalg.lapack import strtri

        root = strtri(_factor(problem), lower=True, overwrite_c=True)[0]
        coefficients = root.T @ (root @ problem.targets)
        return problem.targets - leave_groups_out(root, coefficients, groups)[0]


def leave_groups_out(
    root: np.ndarray, coefficients: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression's errors and variances for each group g, had it been left out.

    With G⁻¹ = root' root, the covariance is V = ((G⁻¹)_gg)⁻¹, and the errors are V (G⁻¹ y)_g.
    """
    precisions = np.einsum("ij,ij->j", root, root)
    errors, variances = coefficients / precisions[:, None], 1 / precisions
    names, sizes = np.unique(groups, return_counts=True)
    for name in names[sizes > 1]:
        members = np.flatnonzero(groups == name)
        part = root[:, members].astype(np.float64)
        covariance = np.linalg.inv(part.T @ part)
        errors[members], variances[members] = (
            covariance @ coefficients[members],
            covariance.diagonal(),
        )
    return errors, variances


def _factor(problem: Problem) -> np.ndarray:
    """The Cholesky factor of G, the kernel matrix with 1 / cost added to its diagonal."""
    from scipy.linalg import cholesky

    matrix = problem.gram.astype(f32).T  # Symmetric, so this is the layout that LAPACK wants.
    # With a huge C the matrix would be singular in float32, so the ridge has a floor.
    floor = 1e-7 * matrix.trace()
    matrix[np.diag_indices_from(matrix)] += np.maximum(1 / problem.costs, floor)
    return cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)


Solver = Hinge | Squared
