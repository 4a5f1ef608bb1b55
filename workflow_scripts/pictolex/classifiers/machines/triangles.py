"""Symmetric matrices, kept as their lower triangles row after row in half the memory."""

import numpy as np

from pictolex.compute.jit import jit

f32 = np.float32
_TILE = 32


def triangle_size(count: int) -> int:
    """The numbers in the triangle of a matrix with so many rows."""
    return count * (count + 1) // 2


def diagonal(triangle: np.ndarray, count: int) -> np.ndarray:
    """The matrix's diagonal."""
    return triangle[np.cumsum(np.arange(1, count + 1)) - 1]


@jit
def add_lower(matrix: np.ndarray, triangle: np.ndarray) -> None:
    """Add a matrix to a triangle."""
    for row in range(len(matrix)):
        own, target = matrix[row], triangle[row * (row + 1) // 2 :]
        for column in range(row + 1):
            target[column] += own[column]


def weighted_sum(triangles: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The whole matrix that is 1 plus the weighted sum of some triangles."""
    matrix = np.ones((count, count), f32)
    _add_weighted(triangles, weights, matrix)
    copy_lower_to_upper(matrix)
    return matrix


@jit
def _add_weighted(triangles: np.ndarray, weights: np.ndarray, matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        for index in range(len(weights)):
            weight, own, target = (
                weights[index],
                triangles[index, row * (row + 1) // 2 :],
                matrix[row],
            )
            for column in range(row + 1 if weight else 0):
                target[column] += weight * own[column]


@jit
def copy_lower_to_upper(matrix: np.ndarray) -> None:
    """In place. It goes tile by tile, since one side of a transposition always strides."""
    count = len(matrix)
    for top in range(0, count, _TILE):
        for left in range(top, count, _TILE):
            for row in range(top, min(top + _TILE, count)):
                for column in range(max(left, row + 1), min(left + _TILE, count)):
                    matrix[row, column] = matrix[column, row]
