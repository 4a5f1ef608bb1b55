"""A vocabulary tree (Nistér and Stewénius 2006): k-means inside each cluster, level by level.

Nodes are numbered breadth first from the root, 0, so a node's children are consecutive. A node with
too few distinct points has fewer children or none, so the tree may not be full.
"""

from typing import NamedTuple

import numpy as np

from pictolex.compute.jit import check_array, check_indices, jit, read_only
from pictolex.compute.products import farthest
from pictolex.vocabulary.algorithms.kmeans import DensePoints, kmeans


class Tree(NamedTuple):
    """One entry for each node."""

    centre: np.ndarray
    first_child: np.ndarray
    children: np.ndarray
    word: np.ndarray
    """A leaf's word, and -1 for the other nodes."""

    def checked(self) -> "Tree":
        """The tree, if every descent ends at a leaf."""
        nodes, inner = len(self.word), self.children != 0
        check_array(self.centre, (nodes, None))
        check_indices(self.children, nodes)
        check_indices(self.first_child[inner] - np.flatnonzero(inner) - 1, nodes)
        check_indices(self.first_child[inner].astype(np.int64) + self.children[inner], nodes + 1)
        check_indices(self.word[~inner], int(np.sum(~inner)))
        return self

    def words(self, points: np.ndarray) -> np.ndarray:
        """The word that each row reaches by always stepping to the nearest child."""
        check_array(points, (None, self.centre.shape[1]), self.centre.dtype)
        arrays = points, self.centre, self.first_child, self.children
        return self.word[_descend(*map(read_only, arrays), farthest(points.dtype))]


def grow_tree(
    points: np.ndarray, branching: int, depth: int, rng: np.random.Generator, iterations: int = 25
) -> Tree:
    """A tree of up to `branching ** depth` leaves over uint8 or float32 points."""
    centres = [np.zeros(points.shape[1], points.dtype)]  # The root's is never compared with.
    children: list[int] = []
    level = [points]
    for _ in range(depth):
        below = []
        for members in level:
            parts = _split(members, branching, rng, iterations)
            children.append(len(parts))
            centres += [centre for centre, _ in parts]
            below += [part for _, part in parts]
        level = below
    counts = np.array(children + [0] * len(level), np.int32)
    first_child = (np.cumsum(counts) - counts + 1).astype(np.int32)
    words = np.where(counts == 0, np.cumsum(counts == 0) - 1, -1).astype(np.int32)
    return Tree(np.array(centres), first_child, counts, words)


def _split(
    members: np.ndarray, branching: int, rng: np.random.Generator, iterations: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The centre and the members of each cluster, unless there is only one."""
    if len(members) < 2:
        return []
    points = DensePoints(members)
    centres = kmeans(points, branching, rng, iterations)
    labels = points.assign(centres)
    parts = [(centres[label], members[labels == label]) for label in np.unique(labels)]
    return parts if len(parts) > 1 else []


@jit
def _descend(
    points: np.ndarray,
    centres: np.ndarray,
    first_child: np.ndarray,
    children: np.ndarray,
    far: np.number,
) -> np.ndarray:
    """Distances have the type of `far`. Narrowing each sum to it lets the loop vectorise."""
    number = type(far)
    leaves = np.empty(len(points), np.int32)
    for row in range(len(points)):
        point, node = points[row], 0
        while children[node]:
            first, lowest = first_child[node], far
            for child in range(first, first + children[node]):
                centre, distance = centres[child], number(0)
                for column in range(len(point)):
                    gap = number(number(point[column]) - number(centre[column]))
                    distance = number(distance + number(gap * gap))
                if distance < lowest or child == first:
                    node, lowest = child, distance
        leaves[row] = node
    return leaves
