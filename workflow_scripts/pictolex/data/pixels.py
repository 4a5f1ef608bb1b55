"""Pixels of any depth and transparency as opaque 8-bit grey or RGB.

Deep samples are scaled as `pictolex.data.levels` describes. Transparent parts become white, or
black if all that is visible is itself nearly white.
"""

import hashlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from pictolex.data.levels import (
    Extent,
    PixelRange,
    extent_of,
    lone_range,
    to_levels,
    usual_range,
)

_NEARLY_WHITE = 224


class Samples(NamedTuple):
    """An image's values as its file or array holds them."""

    values: np.ndarray  # (height, width) or (height, width, 3)
    alpha: np.ndarray | None = None
    missing: np.ndarray | None = None  # Which of `values` the file marks as no data.

    @property
    def is_deep(self) -> bool:
        """Whether the values need a range to become grey levels."""
        return self.values.dtype not in (np.uint8, bool)

    def extent(self) -> Extent | None:
        """The values that can be trusted."""
        return extent_of(self.values, self.missing)

    def digest(self) -> bytes:
        """A hash of the values, whatever their type and byte order."""
        digest = hashlib.sha256()
        for rows in np.array_split(self.values, self.values.size // 2**20 + 1):
            digest.update(np.ascontiguousarray(rows, np.float64).data)
        return digest.digest()


def split_channels(array: np.ndarray) -> Samples:
    """The samples of an array of grey or RGB, each with or without alpha."""
    channels = np.atleast_3d(array)
    count = channels.shape[2]
    values = channels[..., :3] if count >= 3 else channels[..., 0]
    return Samples(values, channels[..., -1] if count in (2, 4) else None)


def unpack(image: Image.Image) -> Image.Image | Samples:
    """A Pillow image in mode L or RGB, or its samples if it is deep or transparent."""
    if image.mode.startswith(("I", "F")):
        values, clear = np.asarray(image), image.info.get("transparency")
        return Samples(values, None if clear is None else values != clear)
    if image.has_transparency_data:
        return split_channels(np.asarray(image.convert("RGBA")))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def render(samples: Samples, pixel_range: PixelRange | None) -> Image.Image:
    """An image in mode L or RGB. Without `pixel_range`, deep samples get a range of their own."""
    if samples.is_deep:
        levels = to_levels(samples.values, pixel_range or lone_range(samples.extent()))
        if samples.missing is not None:
            levels[samples.missing] = 0
    else:
        levels = _full_scale(samples.values)
    image = Image.fromarray(levels)
    if samples.alpha is None:
        return image
    return _on_ground(image, Image.fromarray(_full_scale(samples.alpha)))


def _full_scale(values: np.ndarray) -> np.ndarray:
    """Values that start at zero and have no outliers, as opacities do, as uint8."""
    if values.dtype == np.uint8:
        return values
    if values.dtype == bool:
        return np.where(values, np.uint8(255), np.uint8(0))
    high = float(values.max(initial=0, where=np.isfinite(values)))
    return to_levels(values, usual_range(Extent(0, high, values.dtype.kind == "f")) or (0, high))


def _on_ground(image: Image.Image, opacity: Image.Image) -> Image.Image:
    visible = image.convert("L").histogram(opacity)
    would_vanish = any(visible) and not any(visible[:_NEARLY_WHITE])
    ground = Image.new(image.mode, image.size, "black" if would_vanish else "white")
    ground.paste(image, mask=opacity)
    return ground
