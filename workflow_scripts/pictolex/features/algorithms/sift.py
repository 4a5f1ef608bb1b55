"""What dense and detected SIFT share: gradient angles and the descriptor's normalisation.

A descriptor is 4 x 4 cells of 8 orientations, at index `(4 * row + column) * 8 + orientation`.
Orientation k is the angle k * 45 degrees from +x toward +y (down), as in VLFeat.
"""

import numpy as np

from pictolex.compute import simd
from pictolex.compute.jit import inlined
from pictolex.features.algorithms.grid import CELLS

ORIENTATIONS = 8
SIZE = CELLS * CELLS * ORIENTATIONS
_CLIP = 0.2
_LANES = 16
f32 = np.float32


def mirror_order() -> np.ndarray:
    """`descriptor[mirror_order()]` describes the same patch with left and right swapped."""
    turned = (ORIENTATIONS // 2 - np.arange(ORIENTATIONS)) % ORIENTATIONS
    return np.arange(SIZE).reshape(CELLS, CELLS, ORIENTATIONS)[:, ::-1, turned].ravel()


@inlined
def octant(dx: np.float32, dy: np.float32) -> np.float32:
    """The angle of a gradient in eighths of a turn, 0 to 8. It vectorises, which atan2 does not."""
    across, down = abs(dx), abs(dy)
    ratio = min(across, down) / (max(across, down) + f32(1e-20))
    square = ratio * ratio
    # An odd polynomial for atan(ratio) / 45 degrees, right to a twentieth of a degree.
    angle = ratio * (f32(1.26714) + square * (f32(-0.36757) + square * f32(0.10043)))
    angle = f32(2) - angle if down > across else angle
    angle = f32(4) - angle if dx < 0 else angle
    return f32(8) - angle if dy < 0 else angle


@inlined
def write_descriptor(
    histogram: np.ndarray, root: bool, floor: float, descriptors: np.ndarray, row: int
) -> np.float32:
    """Normalise 128 float32 sums into `descriptors[row]`, and return the length that they had.

    Lowe's recipe: unit length, clip at 0.2, unit length again, times 512. With `root`, the second
    normalisation is RootSIFT's: sum to 1, then square roots. A histogram shorter than `floor` is
    noise on a plain surface, and becomes zeros.
    """
    squares = simd.splat(f32(0), _LANES)
    for at in range(0, SIZE, _LANES):
        values = simd.load(histogram, at, _LANES)
        squares += values * values
    length = np.sqrt(simd.total(squares))
    ceiling = f32(_CLIP) * length if length > floor else f32(0)

    mass = simd.splat(f32(1e-20), _LANES)
    for at in range(0, SIZE, _LANES):
        values = simd.minimum(simd.load(histogram, at, _LANES), ceiling)
        mass += values if root else values * values
    scale = f32(512) / np.sqrt(simd.total(mass))

    for at in range(0, SIZE, _LANES):
        values = simd.minimum(simd.load(histogram, at, _LANES), ceiling)
        values = simd.sqrt(values) if root else values
        simd.store(descriptors, row * SIZE + at, simd.minimum(values * scale + 0.5, 255))
    return length
