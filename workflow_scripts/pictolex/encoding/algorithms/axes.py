"""Visual sentences (Tirilly et al. 2008): an image's words in the order of their places on an axis.

Angles are in radians, from +x toward +y (down).
"""

import numpy as np


def order_along(xy: np.ndarray, angle: float) -> np.ndarray:
    """The points by their projection on an axis, with ties broken by the other coordinate."""
    # Rounding keeps a column of the grid tied when the angle is a right one but for float error.
    cos, sin = np.round([np.cos(angle), np.sin(angle)], 12)
    x, y = xy.T
    return np.lexsort((y * cos - x * sin, x * cos + y * sin))


def principal_angle(xy: np.ndarray, by_skewness: bool) -> float:
    """The direction in which the points spread most.

    It points toward +x, or, `by_skewness`, toward the longer tail, which turns with the object.
    """
    if not len(xy):
        return 0.0
    x, y = (xy - xy.mean(0)).T
    angle = 0.5 * np.arctan2(2 * np.sum(x * y), np.sum(x * x - y * y))
    if by_skewness and np.sum((x * np.cos(angle) + y * np.sin(angle)) ** 3) < 0:
        angle += np.pi
    return float(angle)


def grid_lines(grids: np.ndarray, down: bool, in_step: bool = False) -> list[np.ndarray]:
    """The regions in each row of each dense grid, or with `down`, in each column.

    With `in_step`, all grids are read at once from start to end, so that their order is no matter.
    """
    lines, progress, start = [], [], 0
    for rows, columns, *_ in grids.tolist():
        regions = np.arange(start, start + rows * columns).reshape(rows, columns)
        lines += (own := list(regions.T if down else regions))
        progress += [(number + 0.5) / len(own) for number in range(len(own))]
        start += rows * columns
    return [lines[number] for number in np.argsort(progress, kind="stable")] if in_step else lines
