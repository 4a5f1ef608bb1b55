"""The redundant-region filter (Tirilly, Claveau and Gros 2008, section 3.1).

Two regions are redundant if their centres, the angles of their major axes (modulo π) and their
ratios of major to minor axis each differ by no more than a threshold. Two nearly round regions have
no angle worth comparing. Regions are visited by falling response, ties by index, and each is kept
unless it is redundant with one kept before.
"""

import numpy as np

from pictolex.compute.jit import inlined, jit
from pictolex.core.errors import InputError

_ROUND_BELOW = 1.1
_NONE = -1


def distinct_regions(
    xy: np.ndarray,
    shapes: np.ndarray,
    responses: np.ndarray,
    *,
    distance: float = 5.0,
    angle: float = 0.2,
    ratio: float = 0.5,
) -> np.ndarray:
    """The mask of regions to keep. `distance` is in pixels and `angle` in radians.

    `xy` is (n, 2), `shapes` (n, 2, 2) maps from the unit circle, and `responses` (n,).
    """
    xy, shapes, responses = (np.array(a, np.float64, order="C") for a in (xy, shapes, responses))
    count = responses.size
    if (xy.shape, shapes.shape, responses.shape) != ((count, 2), (count, 2, 2), (count,)):
        raise InputError(
            f"xy, shapes and responses have shapes {xy.shape}, {shapes.shape} and "
            f"{responses.shape}. Give (n, 2), (n, 2, 2) and (n,) arrays."
        )
    if not (distance >= 0 and angle >= 0 and ratio >= 0):
        raise InputError(
            f"distance, angle and ratio are {distance}, {angle} and {ratio}. Make each at least 0."
        )
    angles, ratios = _major_axes(shapes)
    if not all(np.isfinite(values).all() for values in (xy, ratios, responses)):
        raise InputError("Some regions are not finite or have no area. Leave them out.")
    keep = np.zeros(count, bool)
    _keep_distinct(
        np.argsort(-responses, kind="stable"),
        np.floor(xy / max(distance, 1)).astype(np.int64),
        np.column_stack([xy, angles, ratios]),
        (float(distance), float(angle), float(ratio)),
        np.full(1 << (4 * count).bit_length(), _NONE, np.int32),
        np.empty(count, np.int32),
        keep,
    )
    return keep


def _major_axes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each ellipse's angle and axis ratio, from the eigenvalues of A Aᵀ in closed form."""
    a, b, c, d = shapes.reshape(-1, 4).T
    with np.errstate(divide="ignore", invalid="ignore"):
        xx, xy, yy = a * a + b * b, a * c + b * d, c * c + d * d
        major_squared = (xx + yy + np.hypot(xx - yy, 2 * xy)) / 2
        return np.arctan2(2 * xy, xx - yy) / 2, major_squared / np.abs(a * d - b * c)


@jit
def _keep_distinct(
    ranking: np.ndarray,
    cells: np.ndarray,
    regions: np.ndarray,
    limits: tuple[float, float, float],
    latest: np.ndarray,
    earlier: np.ndarray,
    keep: np.ndarray,
) -> None:
    """Kept regions are chained by grid cell, so each region meets only those of nine cells.

    `latest` is the head of each chain and `earlier` the next link. Cells are hashed, so that memory
    follows the number of regions and not the image's size.
    """
    for region in ranking:
        column, row = cells[region, 0], cells[region, 1]
        redundant = False
        for near in range(9):
            other = latest[_chain(latest, column + near % 3 - 1, row + near // 3 - 1)]
            while other != _NONE and not redundant:
                redundant = _redundant(regions, region, other, limits)
                other = earlier[other]
        if not redundant:
            chain = _chain(latest, column, row)
            keep[region], earlier[region], latest[chain] = True, latest[chain], region


@inlined
def _chain(latest: np.ndarray, column: int, row: int) -> int:
    return (column * 73_856_093 ^ row * 19_349_663) & (len(latest) - 1)


@inlined
def _redundant(
    regions: np.ndarray, one: int, other: int, limits: tuple[float, float, float]
) -> bool:
    distance, angle, ratio = limits
    dx, dy = regions[one, 0] - regions[other, 0], regions[one, 1] - regions[other, 1]
    turn = abs(regions[one, 2] - regions[other, 2])
    first, second = regions[one, 3], regions[other, 3]
    aligned = min(turn, np.pi - turn) <= angle or max(first, second) < _ROUND_BELOW
    return dx * dx + dy * dy <= distance * distance and abs(first - second) <= ratio and aligned
