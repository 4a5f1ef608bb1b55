"""How deep samples, those of more than 8 bits, become 256 grey levels.

Files seldom say how much of their depth is used. An image's extent is the least and greatest of its
values that can be trusted. A range is the two values that become black and white.
"""

import math
from typing import NamedTuple

import numpy as np

PixelRange = tuple[float, float]

_DEPTHS = (8, 10, 12, 14, 16)
_FEW_LEVELS = 16
_QUANTILE_SAMPLE = 2**16


class Extent(NamedTuple):
    """The values that an image, or a set of them, really uses."""

    low: float
    high: float
    is_float: bool


def extent_of(values: np.ndarray, missing: np.ndarray | None = None) -> Extent | None:
    """An image's extent without hot pixels and fill values, or None if it has no valid value."""
    is_float = values.dtype.kind == "f"
    valid = np.isfinite(values) if missing is None else np.isfinite(values) & ~missing
    if not valid.any():
        return None
    for fill in _fill_values(values[valid]):
        valid &= values != fill
    kept = values[valid]
    low, high = _bulk(_sorted_sample(kept))
    # Small bright objects fall outside the bulk too. Unlike hot pixels, they fill 2 x 2 blocks.
    whole = np.logical_and.reduce(_block_corners(valid))
    if whole.any():
        corners = _block_corners(values)
        low = min(low, float(np.maximum.reduce(corners)[whole].min()))
        high = max(high, float(np.minimum.reduce(corners)[whole].max()))
    if (span := high - low) > 0 and (kept.min() < low - span or kept.max() > high + span):
        kept = kept[(kept >= np.float64(low - span)) & (kept <= np.float64(high + span))]
    return Extent(float(kept.min()), float(kept.max()), is_float)


def _sorted_sample(values: np.ndarray) -> np.ndarray:
    # An odd step does not keep to the same columns of an image whose width is a power of two.
    return np.sort(values[:: len(values) // _QUANTILE_SAMPLE | 1])


def _bulk(ordered: np.ndarray) -> PixelRange:
    """The bounds of sorted values without the outer thousandth at each end."""
    tail = min(math.ceil(len(ordered) / 1000), (len(ordered) - 1) // 2)
    return float(ordered[tail]), float(ordered[-1 - tail])


def _fill_values(values: np.ndarray) -> list[np.generic]:
    """The least or greatest value, such as -9999, if it alone would flatten all the others."""
    ends = values.min(), values.max()
    sample = _sorted_sample(values)
    inner = sample[(sample > ends[0]) & (sample < ends[1])]
    if np.count_nonzero(inner[1:] != inner[:-1]) < _FEW_LEVELS:
        return []  # A drawing or a mask, in which every value matters.
    low, high = _bulk(inner)
    reach = _FEW_LEVELS * (high - low)
    return [end for end in ends if reach and max(high - float(end), float(end) - low) > reach]


def _block_corners(image: np.ndarray) -> list[np.ndarray]:
    height, width = (side // 2 * 2 for side in image.shape[:2])
    return [image[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)]


def usual_range(extent: Extent, least_levels: int = 0) -> PixelRange | None:
    """0 to 1, or the fewest usual bits that hold the extent, if it gets `least_levels` of them."""
    low, high, is_float = extent
    if low < 0 or high > 65535:
        return None
    top = 1 if is_float and high <= 1 else next(2**d - 1 for d in _DEPTHS if round(high) < 2**d)
    loses_nothing = low == high or (top == 255 and not is_float)
    return (0, top) if loses_nothing or (high - low) * 255 >= least_levels * top else None


def rounded_range(extent: Extent) -> PixelRange:
    """The extent, widened to multiples of a power of two that is a quarter to a half of it."""
    low, high, is_float = extent
    span = (high - low or abs(high)) if is_float else max(high - low + 1, 256)
    step = 2.0 ** math.ceil(math.log2(span) - 2)
    bottom = math.floor(low / step) * step
    if is_float:
        return bottom, max(math.ceil(high / step) * step, bottom + step)
    return bottom, max((high // step + 1) * step - 1, bottom + 255)


def lone_range(extent: Extent | None) -> PixelRange:
    """The range of an image that belongs to no data set."""
    if extent is None:
        return 0, 1
    if usual := usual_range(extent, _FEW_LEVELS):
        return usual
    has_offset = usual_range(extent) and not extent.is_float
    return rounded_range(extent) if has_offset else (extent.low, extent.high)


def to_levels(values: np.ndarray, pixel_range: PixelRange) -> np.ndarray:
    """Values as uint8. Those outside the range are clipped, and NaN is black."""
    if values.dtype == np.uint16 and values.size > 2**16:
        return to_levels(np.arange(2**16), pixel_range)[values]
    low, high = pixel_range
    levels = values.astype(np.float64)
    np.fmin(np.fmax(levels, low, out=levels), high, out=levels)
    levels -= low
    if (count := high - low + 1) % 256 == 0:
        # Each level gets equally many whole values, so 12-bit data keeps its top 8 bits.
        np.rint(levels, out=levels)
        levels /= count / 256
    else:
        levels *= 255 / (high - low or 1)
        np.rint(levels, out=levels)
    return levels.astype(np.uint8)
