"""Spatial pyramids (Lazebnik et al. 2006): an image cut into grids such as 1x1, 2x2 and 3x1."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np


class SpatialPyramid:
    """Several grids, each written "ROWSxCOLUMNS".

    All their cuts together make *cells*. Points are summed once, by cell, and each grid's parts are
    then sums of cells.
    """

    def __init__(self, grids: Sequence[str]) -> None:
        self.shapes = {grid: tuple(map(int, grid.split("x"))) for grid in grids}
        self._tops, self._lefts = (
            _cuts(counts) for counts in zip(*self.shapes.values(), strict=True)
        )
        self.cell_count = len(self._tops) * len(self._lefts)
        self._members = {
            grid: np.kron(_membership(self._tops, rows), _membership(self._lefts, columns))
            for grid, (rows, columns) in self.shapes.items()
        }

    def cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The cell of each point, given as shares of the image's width and height."""
        cells = np.zeros(len(x), np.int32)
        for top in self._tops[1:]:
            cells += y >= float(top)
        cells *= len(self._lefts)
        for left in self._lefts[1:]:
            cells += x >= float(left)
        return cells

    def part(self, grid: str, cell: int) -> tuple[int, int]:
        """The row and column of the part of a grid that holds a cell."""
        return divmod(int(self._members[grid][:, cell].argmax()), self.shapes[grid][1])

    def pool(self, grid: str, sums: np.ndarray) -> np.ndarray:
        """(cells, ...) sums as (rows, columns, ...) sums over the parts of one grid."""
        pooled = self._members[grid] @ sums.reshape(self.cell_count, -1)
        return pooled.reshape(*self.shapes[grid], *sums.shape[1:])


def _cuts(counts: Sequence[int]) -> list[Fraction]:
    return sorted({Fraction(part, count) for count in counts for part in range(count)})


def _membership(cuts: Sequence[Fraction], count: int) -> np.ndarray:
    return (np.arange(count)[:, None] == [int(cut * count) for cut in cuts]).astype(np.float32)
