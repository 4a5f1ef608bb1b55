"""The geometry of dense patches: where they lie, and which cells they share.

Patch k along an axis starts at `k * stride` and is centred at `k * stride + patch / 2`. Its four
cells are `patch / 4` apart. Patches are listed row by row.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

CELLS = 4


class Axis(NamedTuple):
    """Patches and their cells along one side of an image."""

    patch_centres: np.ndarray
    cell_centres: np.ndarray
    """Each distinct cell once, in rising order."""
    cells: np.ndarray
    """(patches, 4) indices into `cell_centres`."""


@lru_cache(maxsize=4096)
def lay_out(length: int, patch: int, stride: int) -> Axis:
    """The patches that fit into `length` pixels."""
    starts = np.arange(0, length - patch + 1, stride)
    centres = starts[:, None] + (np.arange(CELLS) + 0.5) * patch / CELLS
    distinct, cells = np.unique(centres, return_inverse=True)
    return Axis((starts + patch / 2).astype(np.float32), distinct, cells.reshape(-1, CELLS))


def patch_centres(rows: Axis, columns: Axis) -> np.ndarray:
    """(n, 2) centres, x then y."""
    xy = np.empty((len(rows.cells), len(columns.cells), 2), np.float32)
    xy[..., 0], xy[..., 1] = columns.patch_centres, rows.patch_centres[:, None]
    return xy.reshape(-1, 2)


def patch_shapes(count: int, patch: int) -> np.ndarray:
    """(n, 2, 2) maps from the unit circle to the circle inside each patch."""
    return np.broadcast_to(np.array([[patch / 2, 0], [0, patch / 2]], np.float32), (count, 2, 2))
