"""Decoding of image files into upright 8-bit pixels."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeGuard

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from pictolex.core.errors import InputError
from pictolex.data.bands import check_bands
from pictolex.data.levels import Extent, PixelRange
from pictolex.data.limits import TOO_LARGE, UnreadableImage, check_size
from pictolex.data.pixels import Samples, render, split_channels, unpack
from pictolex.data.repair import repaired

Source = str | os.PathLike[str] | bytes | np.ndarray | Image.Image
RAW_DIGEST = "raw\0digest"  # With a NUL, so that no text chunk of a PNG can have this name.
"""The key in a loaded image's `info` of the hash of its deep samples."""

# The common ones come first, since Pillow loads all its plugins on reaching any other.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEADER_BYTES = 64
_HEIF_FILMS = (b"msf1", b"hevc", b"hevx")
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


class _Decoded(NamedTuple):
    """An image as it is stored, and the size to which it is to be shrunk before it is turned."""

    pixels: Image.Image | Samples
    size: tuple[int, int]
    orientation: int = 1


def read_image(
    source: Source,
    *,
    max_side: int | None = None,
    colour: bool = False,
    pixel_range: PixelRange | None = None,
    bands: Sequence[int] = (),
) -> np.ndarray:
    """An image as upright uint8 pixels: (height, width) grey, or (height, width, 3) RGB.

    `source` is a path, a file's bytes, a Pillow image, or a grey, RGB or RGBA array. The image is
    shrunk, never enlarged, so that its longer side is at most `max_side`. If it has more than 8
    bits a sample, `pixel_range` gives the values that become black and white. By default they are
    judged from this image alone. `bands` chooses one or three of a TIFF's bands, numbered from 1.

    Raises UnreadableImage for a file that is missing, damaged or truncated, that has several
    pages or frames, or that has more than PIXEL_LIMIT pixels.
    """
    image = load(source, max_side=max_side, colour=colour, pixel_range=pixel_range, bands=bands)
    mode = "RGB" if colour else "L"
    return np.array(image if image.mode == mode else image.convert(mode))


def load(
    source: Source,
    *,
    max_side: int | None = None,
    colour: bool = False,
    pixel_range: PixelRange | None = None,
    bands: Sequence[int] = (),
) -> Image.Image:
    """As `read_image`, but a Pillow image. A grey source stays grey even with `colour`.

    Deep images of different brightness can read alike, each by its own range. Without `max_side`,
    `info[RAW_DIGEST]` tells them apart.
    """
    if max_side is not None and max_side < 1:
        raise InputError(f"max_side is {max_side}, but must be at least 1.")
    if pixel_range is not None:
        pixel_range = _checked_range(pixel_range)
    check_bands(bands)
    pixels, size, orientation = _decode(source, max_side, colour, bands)
    image = render(pixels, pixel_range) if isinstance(pixels, Samples) else pixels
    upright = image.transpose(_TURNS[orientation]) if orientation in _TURNS else image
    fitted = _fit(upright, size[::-1] if orientation in (5, 6, 7, 8) else size, colour)
    if not max_side and _is_deep(pixels) and not np.array_equal(pixels.values, np.asarray(image)):
        fitted.info[RAW_DIGEST] = pixels.digest()
    return fitted


def shrunk(image: Image.Image, max_side: int, colour: bool) -> Image.Image:
    """From an image that was loaded in full and in colour, what `load` gives at `max_side`."""
    return _fit(image, _shrunk_size(image.size, max_side), colour)


def jpeg_size(source: Source) -> tuple[int, int] | None:
    """The upright size of a JPEG file's bytes, from the header alone. Any other source has none."""
    if not (isinstance(source, bytes) and source.startswith(b"\xff\xd8\xff")):
        return None
    with contextlib.suppress(UnreadableImage), _explaining_failure():
        image = _open(io.BytesIO(source), source[:_HEADER_BYTES])
        return image.size[::-1] if _orientation(image) >= 5 else image.size
    return None


def read_extent(source: Source) -> Extent | None:
    """The values that a deep image uses. Any other image has none."""
    pixels = _decode(source, None, colour=True, unmixed=True).pixels
    return pixels.extent() if _is_deep(pixels) else None


def array_of(image: Image.Image) -> np.ndarray:
    """A Pillow image's upright samples, with their depth and transparency."""
    with _explaining_failure():
        image.load()
        if (orientation := _orientation(image)) in _TURNS:
            image = image.transpose(_TURNS[orientation])
        if image.has_transparency_data and not image.mode.startswith(("I", "F")):
            return np.asarray(image.convert("RGBA"))
        pixels = unpack(image)
        return pixels.values if isinstance(pixels, Samples) else np.asarray(pixels)


def deep_type(file: BinaryIO) -> str:
    """The type of a file's samples if they are deep, and otherwise "", from its header alone."""
    with _explaining_failure():
        if (start := file.read(_HEADER_BYTES)).startswith(_TIFF_STARTS):
            from pictolex.data.tiff import Tiff

            tiff = Tiff(file)
            return tiff.page.dtype.name if tiff.is_plain and tiff.page.dtype != np.uint8 else ""
        image = _open(file, start)
        if image.mode == "F":
            return "float32"
        return "uint16" if image.mode.startswith("I") or _is_deep_colour(image) else ""


def _is_deep(pixels: Image.Image | Samples) -> TypeGuard[Samples]:
    return isinstance(pixels, Samples) and pixels.is_deep


def _checked_range(given: PixelRange) -> PixelRange:
    with contextlib.suppress(TypeError, ValueError):
        low, high = map(float, given)
        if -np.inf < low < high < np.inf:
            return low, high
    raise InputError(f"pixel_range is {given!r}. Give a low and a higher value, as in (0, 4095).")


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


def _decode(
    source: Source,
    max_side: int | None,
    colour: bool,
    bands: Sequence[int] = (),
    unmixed: bool = False,
) -> _Decoded:
    if isinstance(source, Image.Image):
        source = array_of(source)
    if isinstance(source, np.ndarray):
        _check_array(source)
        return _Decoded(split_channels(source), _shrunk_size(source.shape[1::-1], max_side))
    with (
        _explaining_failure(),
        io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file,
    ):
        try:
            return _decode_file(file, max_side, colour, bands, unmixed)
        except InputError:
            raise
        except (OSError, ValueError):
            file.seek(0)
            if not (whole := repaired(file.read())):
                raise
            return _decode_file(io.BytesIO(whole), max_side, colour, bands, unmixed)


def _check_array(array: np.ndarray) -> None:
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not is_image or not array.size or array.dtype.kind not in "buif":
        raise UnreadableImage(
            f"an array of {array.dtype} with shape {array.shape}; give numbers with shape "
            "(height, width), (height, width, 3) or (height, width, 4)"
        )


@contextlib.contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadableImage("not an image in a known format, or damaged") from error
    except Exception as error:  # Decoders raise all kinds on damaged files.
        if isinstance(error, OSError) and error.filename:
            raise UnreadableImage(str(error.strerror).lower()) from error
        raise UnreadableImage(f"truncated or damaged: {str(error).strip()}") from error


def _decode_file(
    file: BinaryIO, max_side: int | None, colour: bool, bands: Sequence[int], unmixed: bool
) -> _Decoded:
    start = file.read(_HEADER_BYTES)
    if not start:
        raise UnreadableImage("empty file")
    if start.startswith(_TIFF_STARTS):
        from pictolex.data.tiff import Tiff

        if (tiff := Tiff(file)).is_plain:
            size = _shrunk_size((tiff.page.imagewidth, tiff.page.imagelength), max_side)
            return _Decoded(tiff.samples(bands, unmixed), size, tiff.orientation)
        # tifffile leaves palettes and other colour spaces as they are stored. Pillow converts them.
        image = _open(file, start)
        image.seek(tiff.page.index)
    else:
        image = _open(file, start)
        # A phone's MPO or HEIC opens at its primary image. The rest are previews or other views.
        is_photo = image.format in ("MPO", "HEIF") and start[8:12] not in _HEIF_FILMS
        check_size(*image.size, not is_photo and getattr(image, "is_animated", False))
    size = _shrunk_size(image.size, max_side)
    if image.format in ("JPEG", "MPO"):
        # A JPEG stores its grey channel apart, and decodes directly at 1/2, 1/4 or 1/8 size.
        image.draft(None if colour else "L", size)
    is_deep = _is_deep_colour(image)
    image.load()
    return _Decoded(_deep_colour(file) if is_deep else unpack(image), size, _orientation(image))


def _open(file: BinaryIO, start: bytes) -> ImageFile.ImageFile:
    # AVIF may be any of the brands that the first box lists, not only the main one.
    if start[4:8] == b"ftyp" and b"avi" not in start[: int.from_bytes(start[:4])]:
        from pi_heif import HeifImageFile

        file.seek(0)
        return HeifImageFile(file)
    # Image.open would refuse a 200-megapixel phone photo, by a limit that is global to Pillow.
    for name in _FORMATS:
        if name not in Image.OPEN:
            (Image.preinit if name in _FORMATS[:5] else Image.init)()
        plugin, accepts = Image.OPEN.get(name, (None, None))
        if plugin and accepts and accepts(start) is True:
            file.seek(0)
            with contextlib.suppress(SyntaxError):  # Pillow's way to say: not this format.
                return plugin(file, "")
    raise UnidentifiedImageError


def _orientation(image: Image.Image) -> int:
    """A loaded image's EXIF orientation. From 5 on, it lies on its side."""
    # Damaged metadata is no reason to lose good pixels.
    with contextlib.suppress(Exception):
        if (orientation := image.getexif().get(_ORIENTATION_TAG)) in _TURNS:
            return int(orientation)
    return 1


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether an unloaded PNG or PPM has 16-bit colour."""
    layouts = ("RGB;16B", "RGBA;16B", "LA;16B", ("RGB", 65535))
    return image.format in ("PNG", "PPM") and image.tile[0].args in layouts


def _deep_colour(file: BinaryIO) -> Samples:
    """Pillow keeps only the top byte of deep colour, which leaves 12-bit data nearly black."""
    import cv2

    file.seek(0)
    array = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise UnreadableImage("truncated or damaged")
    if array.ndim == 3:
        array = array[..., [2, 1, 0, 3][: array.shape[2]]]
    return split_channels(array)
