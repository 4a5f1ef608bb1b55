"""A colour descriptor on the dense grid: local colour statistics (Clinchant et al. 2007).

Each of a patch's 4 x 4 cells gives the mean and the standard deviation of three opponent channels:
brightness, red against green, and yellow against blue. That makes 96 bytes.
"""

import cv2
import numpy as np

from pictolex.features.algorithms.grid import CELLS, lay_out, patch_centres, patch_shapes
from pictolex.features.algorithms.regions import Regions

_PER_CELL = 6
SIZE = CELLS * CELLS * _PER_CELL
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3, 0], [0.7, -0.7, 0, 128], [0.35, 0.35, -0.7, 128]])
_SPREAD_GAIN = 2  # A deviation reaches only half of a byte's range.


def mirror_order() -> np.ndarray:
    """`descriptor[mirror_order()]` describes the same patch with left and right swapped."""
    return np.arange(SIZE).reshape(CELLS, CELLS, _PER_CELL)[:, ::-1].ravel()


def dense_colour(rgb: np.ndarray, patch: int = 16, stride: int = 8) -> Regions:
    """Describe every `patch` x `patch` square of a uint8 RGB image, `stride` pixels apart."""
    rows, columns = lay_out(rgb.shape[0], patch, stride), lay_out(rgb.shape[1], patch, stride)
    xy = patch_centres(rows, columns)
    channels, cell = cv2.transform(rgb, _OPPONENT), (max(1, patch // CELLS),) * 2
    ys, xs = rows.cell_centres.astype(int), columns.cell_centres.astype(int)
    means = cv2.boxFilter(channels, cv2.CV_32F, cell).take(ys, 0).take(xs, 1)
    squares = cv2.sqrBoxFilter(channels, cv2.CV_32F, cell).take(ys, 0).take(xs, 1)
    spreads = _SPREAD_GAIN * np.sqrt(np.maximum(squares - means * means, 0))
    cells = np.minimum(np.concatenate([means, spreads], axis=2) + 0.5, 255).astype(np.uint8)
    members = rows.cells[:, None, :, None] * len(xs) + columns.cells[None, :, None, :]
    descriptors = cells.reshape(-1, _PER_CELL).take(members.ravel(), 0).reshape(len(xy), SIZE)
    return Regions(xy, patch_shapes(len(xy), patch), descriptors, np.ones(len(xy), np.float32))
