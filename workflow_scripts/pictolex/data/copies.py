"""What one decoding tells about an image: its size, its identity and its rough look."""

import hashlib
from typing import NamedTuple

from PIL import Image

from pictolex.data.read import RAW_DIGEST, Source, jpeg_size, load, shrunk

THUMBNAIL_SIDE = 48
SMALL_SIDE = 640
"""What a large image is shrunk to. It is the extractors' default `max_side`."""
_LARGE_PIXELS, _BAND_PIXELS = 1600 * 1200, 2**20


class Examined(NamedTuple):
    """A readable image, upright and at full size."""

    width: int
    height: int
    pixels: str  # Hex digest: equal for images that read exactly alike in colour.
    is_rough: bool  # Whether that digest is only of the small version.
    fingerprint: bytes  # A square grey thumbnail, which `thumbnails` compares.


class Decoded:
    """A file, its bytes or an array, once decoded. Raises UnreadableImage."""

    def __init__(self, data: Source) -> None:
        # A large JPEG decodes far sooner at a fraction of its size.
        size = jpeg_size(data)
        self._data, self._is_rough = data, size is not None and _is_large(size)
        self._image = load(data, max_side=SMALL_SIDE if self._is_rough else None, colour=True)
        self._size = size or self._image.size
        self.is_large = _is_large(self._size)
        self.colour = shrunk(self._image, SMALL_SIDE, True) if self.is_large else self._image
        """A large image as `read_image` gives it at `SMALL_SIDE`, except that grey stays grey."""

    def grey(self) -> Image.Image:
        """A large image as `read_image` gives it at `SMALL_SIDE`."""
        if self._is_rough and self._image.mode != "L":  # A JPEG has a grey channel of its own.
            return load(self._data, max_side=SMALL_SIDE)
        return shrunk(self._image, SMALL_SIDE, False)

    def examined(self) -> Examined:
        """The findings."""
        size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        # A smaller gap is quicker, but aliases fine grain, differently in each copy.
        thumbnail = self.colour.convert("L").resize(size, Image.Resampling.BILINEAR, reducing_gap=8)
        return Examined(*self._size, _digest(self._image), self._is_rough, thumbnail.tobytes())


def examine(data: Source) -> Examined:
    """Decode a file, its bytes or an array, or raise UnreadableImage."""
    return Decoded(data).examined()


def exact_digest(data: Source) -> str:
    """The digest of the pixels at full size, where no small defect is lost."""
    return _digest(load(data, colour=True))


def _is_large(size: tuple[int, int]) -> bool:
    return size[0] * size[1] >= _LARGE_PIXELS


def _digest(image: Image.Image) -> str:
    """Hash the size and the RGB pixels, in bands so that a large photo is not held twice."""
    width, height = image.size
    digest = hashlib.sha256(f"{width}x{height}".encode())
    digest.update(image.info.get(RAW_DIGEST, b""))
    rows = max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = image if rows >= height else image.crop((0, top, width, min(top + rows, height)))
        digest.update((band if band.mode == "RGB" else band.convert("RGB")).tobytes())
    return digest.hexdigest()
