"""What one decoding tells about an image: its size, its identity and its rough look."""

import hashlib
from typing import NamedTuple

from PIL import Image

from pictolex.data.read import RAW_DIGEST, Source, load

THUMBNAIL_SIDE = 48
_BAND_PIXELS = 2**20


class Examined(NamedTuple):
    """A readable image, upright and at full size."""

    width: int
    height: int
    pixels: str  # Hex digest: equal for images that read exactly alike in colour.
    fingerprint: bytes  # A square grey thumbnail, which `thumbnails` compares.


def examine(data: Source) -> Examined:
    """Decode a file, its bytes or an array, or raise UnreadableImage."""
    # At full size: a reduced JPEG can lose a small defect, and would not equal its PNG twin.
    image = load(data, colour=True)
    size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    # A smaller gap is quicker, but aliases fine grain, differently in each copy.
    thumbnail = image.convert("L").resize(size, Image.Resampling.BILINEAR, reducing_gap=8)
    return Examined(*image.size, _digest(image), thumbnail.tobytes())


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
