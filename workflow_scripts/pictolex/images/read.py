"""Decoding of image files into upright 8-bit pixels."""

import contextlib
import io
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from pictolex.errors import InputError
from pictolex.images.pixels import flatten, from_array

PIXEL_LIMIT = 250_000_000
# Pillow's own limit would refuse a 200-megapixel phone photo.
Image.MAX_IMAGE_PIXELS = PIXEL_LIMIT

# The common ones come first, since Pillow loads all its plugins on reaching any other.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_TOO_LARGE = f"more than the limit of {PIXEL_LIMIT // 10**6} megapixels; shrink or tile it"
_ORIENTATION_TAG = 274
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImage(InputError):
    """An image that cannot be used. The message is a short reason, without the path."""


def read_image(
    source: str | os.PathLike[str] | bytes | np.ndarray,
    *,
    max_side: int | None = None,
    colour: bool = False,
) -> np.ndarray:
    """An image as upright uint8 pixels: (height, width) grey, or (height, width, 3) RGB.

    `source` is a path, a file's bytes, or a grey, RGB or RGBA array. The image is shrunk, never
    enlarged, so that its longer side is at most `max_side`. Depth and transparency are treated as
    `pictolex.images.pixels` describes.

    Raises UnreadableImage for a file that is missing, damaged or truncated, that has several
    pages or frames, or that has more than PIXEL_LIMIT pixels.
    """
    image = load(source, max_side=max_side, colour=colour)
    mode = "RGB" if colour else "L"
    return np.array(image if image.mode == mode else image.convert(mode))


def load(
    source: str | os.PathLike[str] | bytes | np.ndarray,
    *,
    max_side: int | None = None,
    colour: bool = False,
) -> Image.Image:
    """As `read_image`, but a Pillow image. A grey source stays grey even with `colour`."""
    if max_side is not None and max_side < 1:
        raise InputError(f"max_side is {max_side}, but must be at least 1.")
    if isinstance(source, np.ndarray):
        image = _from_checked_array(source)
        return _fit(image, _shrunk_size(image.size, max_side), colour)
    return _from_file(source, max_side, colour)


def _shrunk_size(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    if not max_side or max(size) <= max_side:
        return size
    width, height = (max(1, round(side * max_side / max(size))) for side in size)
    return width, height


def _fit(image: Image.Image, size: tuple[int, int], colour: bool) -> Image.Image:
    if not colour and image.mode != "L":
        image = image.convert("L")
    if image.size == size:
        return image
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def _from_checked_array(array: np.ndarray) -> Image.Image:
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not is_image or not array.size or array.dtype.kind not in "buif":
        raise UnreadableImage(
            f"an array of {array.dtype} with shape {array.shape}; give numbers with shape "
            "(height, width), (height, width, 3) or (height, width, 4)"
        )
    return from_array(array)


def _from_file(
    source: str | os.PathLike[str] | bytes, max_side: int | None, colour: bool
) -> Image.Image:
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            return _decode(file, max_side, colour)
    except (UnreadableImage, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadableImage("not an image in a known format, or damaged") from error
    except Exception as error:  # Decoders raise all kinds on damaged files.
        if isinstance(error, OSError) and error.filename:
            raise UnreadableImage(str(error.strerror).lower()) from error
        raise UnreadableImage(f"truncated or damaged: {str(error).strip()}") from error


def _decode(file: BinaryIO, max_side: int | None, colour: bool) -> Image.Image:
    start = file.read(12)
    if not start:
        raise UnreadableImage("empty file")
    if start[:4] in (b"II*\0", b"MM\0*") and _is_deep_tiff(file):
        deep = _decode_deep(file)
        return _fit(deep, _shrunk_size(deep.size, max_side), colour)
    image = _open(file, start)
    # The further frames of a phone's MPO are previews or depth maps of the one photo.
    _check_extent(*image.size, image.format != "MPO" and getattr(image, "is_animated", False))
    size = _shrunk_size(image.size, max_side)
    if image.format in ("JPEG", "MPO"):
        # A JPEG stores its grey channel apart, and decodes directly at 1/2, 1/4 or 1/8 size.
        image.draft(None if colour else "L", size)
    is_deep = _is_deep_colour(image)
    image.load()
    orientation = _orientation(image)
    plain = _decode_deep(file) if is_deep else flatten(image)
    upright = plain.transpose(_TURNS[orientation]) if orientation in _TURNS else plain
    return _fit(upright, size[::-1] if orientation >= 5 else size, colour)


def _open(file: BinaryIO, start: bytes) -> ImageFile.ImageFile:
    if start[4:8] == b"ftyp" and b"avi" not in start:
        from pillow_heif import HeifImageFile

        file.seek(0)
        return HeifImageFile(file)
    return Image.open(file, formats=_FORMATS)


def _check_extent(width: int, height: int, has_more_frames: bool) -> None:
    if width * height > PIXEL_LIMIT:
        raise UnreadableImage(_TOO_LARGE)
    if has_more_frames:
        raise UnreadableImage("several pages or frames; save each as a file of its own")


def _orientation(image: Image.Image) -> int:
    """A loaded image's EXIF orientation. From 5 on, it lies on its side."""
    # Damaged metadata is no reason to lose good pixels.
    with contextlib.suppress(Exception):
        if (orientation := image.getexif().get(_ORIENTATION_TAG)) in _TURNS:
            return int(orientation)
    return 1


def _is_deep_tiff(file: BinaryIO) -> bool:
    """Whether a TIFF has deep colour or 64-bit samples, judging (and checking) its header."""
    from PIL import TiffImagePlugin as tiff

    file.seek(0)
    tags = tiff.ImageFileDirectory_v2(file.read(8))
    file.seek(tags.next)
    tags.load(file)
    if tiff.IMAGELENGTH not in tags:
        raise UnreadableImage("truncated or damaged: the TIFF has no directory")
    _check_extent(tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH], bool(tags.next))
    bits = max(tags.get(tiff.BITSPERSAMPLE, (1,)))
    is_rgb = tags.get(tiff.PHOTOMETRIC_INTERPRETATION) == 2
    is_interleaved = tags.get(tiff.PLANAR_CONFIGURATION, 1) == 1
    return bits == 64 or (bits > 8 and is_rgb and is_interleaved)


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether an unloaded PNG or PPM has 16-bit colour."""
    layouts = ("RGB;16B", "RGBA;16B", "LA;16B", ("RGB", 65535))
    return image.format in ("PNG", "PPM") and image.tile[0].args in layouts


def _decode_deep(file: BinaryIO) -> Image.Image:
    """Pillow keeps only the top byte of deep colour, which leaves 12-bit data nearly black."""
    import cv2

    file.seek(0)
    array = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise UnreadableImage("truncated or damaged")
    if array.ndim == 3:
        array = array[..., [2, 1, 0, 3][: array.shape[2]]]
    return from_array(array)
