"""Pixels of any depth and transparency as opaque 8-bit grey or RGB.

Files seldom say how much of their depth is used, so each image's largest value decides:

- Values up to 65,535 are taken as 8, 10, 12, 14 or 16 bits, the fewest that hold them, and keep
  their top 8 bits.
- Floats up to 1 are multiplied by 255.
- Anything else (negative, larger, or floats that would come out nearly black) is stretched from
  its least to its greatest value. NaN counts as the least.

Transparent parts become white, or black if all that is visible is itself nearly white.
"""

import numpy as np
from PIL import Image

_DEPTHS = (8, 10, 12, 14, 16)
_NEARLY_BLACK = 16
_NEARLY_WHITE = 224


def flatten(image: Image.Image) -> Image.Image:
    """A Pillow image of any mode in mode L or RGB."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if "transparency" in image.info:
            return _on_ground(_eight_bit(values), _opacity(values != image.info["transparency"]))
        return from_array(values)
    if image.has_transparency_data:
        return from_array(np.asarray(image.convert("RGBA")))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def from_array(array: np.ndarray) -> Image.Image:
    """An array of grey or RGB, each with or without alpha, as an image in mode L or RGB."""
    channels = np.atleast_3d(array)
    count = channels.shape[2]
    values = _eight_bit(channels[..., :3] if count >= 3 else channels[..., 0])
    if count in (2, 4):
        return _on_ground(values, _opacity(channels[..., -1]))
    return Image.fromarray(values)


def _eight_bit(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype == bool:
        return np.where(values, np.uint8(255), np.uint8(0))
    is_float = values.dtype.kind == "f"
    finite = values[np.isfinite(values)] if is_float else values
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if is_float:
        values = np.nan_to_num(values.astype(np.float64), nan=low, neginf=low, posinf=high)
        if low >= 0 and high <= 1:
            values, low, high = values * 255, low * 255, high * 255
    if low < 0 or high > 65535 or (is_float and low < high < _NEARLY_BLACK):
        return np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8)
    depth = next(depth for depth in _DEPTHS if round(high) < 2**depth)
    whole = np.rint(values) if is_float else values
    return (whole.astype(np.uint16) >> (depth - 8)).astype(np.uint8)


def _opacity(alpha: np.ndarray) -> Image.Image:
    return Image.fromarray(_eight_bit(alpha))


def _on_ground(values: np.ndarray, opacity: Image.Image) -> Image.Image:
    image = Image.fromarray(values)
    visible = image.convert("L").histogram(opacity)
    would_vanish = any(visible) and not any(visible[:_NEARLY_WHITE])
    ground = Image.new(image.mode, image.size, "black" if would_vanish else "white")
    ground.paste(image, mask=opacity)
    return ground
