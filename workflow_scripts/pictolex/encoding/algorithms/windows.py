"""Which regions lie together in a window."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np


class WindowGrid(NamedTuple):
    """Windows of `side` x `side` patches, `step` patches apart, on one scale's grid."""

    start: int
    """The index of the grid's first patch among the image's regions."""
    rows: int
    columns: int
    side: int
    step: int
    middles: np.ndarray
    """The region in the middle of each window, row by row."""

    def words(self, of_image: np.ndarray) -> np.ndarray:
        """This grid's words, as (rows, columns)."""
        flat = of_image[self.start : self.start + self.rows * self.columns]
        return flat.reshape(self.rows, self.columns)


@lru_cache(maxsize=1024)
def window_grid(start: int, rows: int, columns: int, side: int, step: int) -> WindowGrid:
    """The windows that fit on a grid."""
    ys, xs = (np.arange(0, count - side + 1, step) + side // 2 for count in (rows, columns))
    return WindowGrid(
        start, rows, columns, side, step, start + (ys[:, None] * columns + xs).ravel()
    )


def grid_members(
    grids: Sequence[WindowGrid], choose: Callable[[int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the windows that `choose` picks: their middles, their regions in turn, and how many."""
    middles = np.concatenate([grid.middles for grid in grids])
    widths = np.repeat([grid.columns for grid in grids], [len(grid.middles) for grid in grids])
    chosen, offsets = choose(len(middles)), np.arange(grids[0].side) - grids[0].side // 2
    lines = middles[chosen, None] + widths[chosen, None] * offsets
    members = (lines[:, :, None] + offsets).ravel()
    return middles[chosen], members, np.full(len(chosen), len(offsets) ** 2)


def neighbours(xy: np.ndarray, centres: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The regions within a square round each of `centres`, square by square, and how many."""
    from scipy.spatial import KDTree

    found = KDTree(xy).query_ball_point(centres, reach, p=np.inf)
    sizes = np.array([len(members) for members in found], np.int64)
    return np.concatenate([*found, []]).astype(np.int64), sizes
