"""Files whose pixels are all there, but which Pillow refuses for another reason."""

import io
import re

from PIL.JpegImagePlugin import JpegImageFile

_END_OF_IMAGE = b"\xff\xd9"
_FRAME = re.compile(rb"\xff[\xc0-\xc2]\0.\x08.{4}(.)", re.DOTALL)
_SCAN = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e]([\x01-\x04])")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def repaired(data: bytes) -> bytes | None:
    """A PNG without its text, or a JPEG with its lost end marker. None if neither can help."""
    if data.startswith(_PNG_SIGNATURE):
        return _without_text(data)
    if data.startswith(b"\xff\xd8") and _has_all_scans(data):
        data = data.removesuffix(b"\xff")
        # A decoder that runs short of data reads on into the padding, and the pixels then differ.
        ends = (_END_OF_IMAGE, b"\x55" * 64 + _END_OF_IMAGE, b"\xaa" * 64 + _END_OF_IMAGE)
        if len({JpegImageFile(io.BytesIO(data + end)).tobytes() for end in ends}) == 1:
            return data + _END_OF_IMAGE
    return None


def _without_text(data: bytes) -> bytes:
    """Pillow refuses over 1 MB of compressed text, such as XMP, by a limit that is global."""
    chunks, start = [_PNG_SIGNATURE], len(_PNG_SIGNATURE)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if data[start + 4 : start + 8] not in (b"iTXt", b"zTXt", b"tEXt"):
            chunks.append(data[start:end])
        start = end
    return b"".join(chunks)


def _has_all_scans(data: bytes) -> bool:
    """Whether a JPEG has begun the last scan of all 64 coefficients of each of its components."""
    frames = list(_FRAME.finditer(data))  # Any before the last are of thumbnails.
    finished = 0
    for scan in _SCAN.finditer(data, frames[-1].end()) if frames else ():
        components = ord(scan[1])
        first, last, bits = data[scan.end() + 2 * components :][:3].ljust(3, b"\xff")
        finished += components * (last - first + 1) * (bits & 15 == 0)
    return bool(frames) and finished == 64 * ord(frames[-1][1])
