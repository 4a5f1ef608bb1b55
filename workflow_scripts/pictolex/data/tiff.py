"""A TIFF's one image, and what its tags say that its samples mean."""

import contextlib
import logging
from collections.abc import Sequence
from itertools import islice
from typing import Any, BinaryIO

import imagecodecs  # noqa: F401  tifffile decompresses with it, so its version belongs in cache keys.
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from pictolex.core.errors import InputError
from pictolex.data.limits import UnreadableImage, check_size
from pictolex.data.pixels import Samples

_GREY_OR_RGB = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_MOST_PAGES, _THUMBNAIL_SIDE = 512, 256

# A damaged file is reported with its name. tifffile's own remarks would reach the screen without.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Tiff:
    """The header of an open TIFF. `page` is the image, or the first of its channels."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self._tiff = tiff = tifffile.TiffFile(file, name="image.tif")
        every: Any = tiff.pages
        if not every:
            raise UnreadableImage("truncated or damaged: the TIFF has no directory")
        full = (page for page in map(_with_tags, every) if not (page.is_reduced or page.is_mask))
        pages = list(islice(full, _MOST_PAGES)) or [every.first]
        self.page = page = max(pages, key=lambda own: own.imagewidth * own.imagelength)
        self._pages = [own for own in pages if not _is_preview(own, page)]
        has_channels = len(self._pages) > 1 and self.is_plain and tiff.series[0].axes == "CYX"
        is_stack = page.imagedepth > 1 or (len(self._pages) > 1 and not has_channels)
        check_size(page.imagewidth, page.imagelength, is_stack)

    @property
    def is_plain(self) -> bool:
        """Whether it holds grey or RGB values, and not a palette, inks, or single bits."""
        page = self.page
        return (
            page.photometric in _GREY_OR_RGB
            and np.min(page.bitspersample) >= 8
            and page.compression in tifffile.TIFF.DECOMPRESSORS
            and page.compression != COMPRESSION.OJPEG
        )

    @property
    def orientation(self) -> int:
        """As in EXIF."""
        return int(self.page.tags.valueof("Orientation", 1))

    def samples(self, chosen: Sequence[int] = (), unmixed: bool = False) -> Samples:
        """Decode a plain TIFF: its `chosen` bands, numbered from 1, if it has several.

        Otherwise, more than three grey bands are averaged into three, or all kept if `unmixed`.
        """
        page, extras = self.page, self.page.extrasamples
        bands = [band for own in self._pages for band in self._bands(own)]
        if page.photometric == PHOTOMETRIC.RGB and len(bands) == 4 and not extras:
            extras = (EXTRASAMPLE.UNASSALPHA,)  # Some writers leave the tag out.
        alphas = {n: kind for n, kind in enumerate(extras, -len(extras)) if kind in _ALPHAS}
        alpha = bands[min(alphas)] if alphas else None
        # An extra band, such as infrared, is ignored. Three grey bands are taken for RGB.
        count = len(bands) - len(alphas)
        in_colour = page.photometric == PHOTOMETRIC.RGB or count == 3
        is_spectral = not in_colour and count > 3 and not chosen
        if chosen and count > 1:
            if max(chosen) > len(bands):
                raise InputError(
                    f"`bands` asks for band {max(chosen)}, but a TIFF has only {len(bands)}. "
                    "Choose others, or leave such files out with `exclude`."
                )
            bands, in_colour = [bands[number - 1] for number in chosen], len(chosen) == 3
        if is_spectral:
            values = np.dstack([own for n, own in enumerate(bands, -len(bands)) if n not in alphas])
        else:
            values = np.dstack(bands[:3]) if in_colour else bands[0]
        missing = self._missing(values)
        if is_spectral and not unmixed:
            values = _in_thirds(values, np.mean).astype(values.dtype)
            missing = None if missing is None else _in_thirds(missing, np.any)
        if alpha is not None and alphas[min(alphas)] == EXTRASAMPLE.ASSOCALPHA:
            values = self._without_alpha(values, alpha)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            values = ~values if values.dtype.kind == "i" else self._full_value - values
        return Samples(values, alpha, missing)

    @property
    def _full_value(self) -> int:
        """The sample that stands for full intensity."""
        kind = self.page.dtype.kind
        return 1 if kind == "f" else 2 ** (self.page.bitspersample - (kind == "i")) - 1

    def _bands(self, page: Any) -> list[np.ndarray]:
        if page.dtype is None or page.dtype.kind not in "uif":
            raise UnreadableImage("samples that are not real numbers; save it with plain ones")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        # Some codecs pad a short strip without complaint.
        if page.compression != COMPRESSION.NONE and max(ends) > self._tiff.filehandle.size:
            raise UnreadableImage("truncated or damaged: the TIFF ends before its pixels do")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        return [plane[..., n] for plane in planes for n in range(plane.shape[-1])]

    def _missing(self, values: np.ndarray) -> np.ndarray | None:
        """Where the values equal GDAL's no-data value."""
        text = self.page.tags.valueof("GDAL_NODATA", "")
        with contextlib.suppress(ValueError), np.errstate(over="ignore"):
            return values == float(text.replace(",", "."))
        return None

    def _without_alpha(self, values: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Undo the multiplication of the values by their opacity."""
        full, opacity = self._full_value, alpha[..., None] if values.ndim == 3 else alpha
        straight = values * float(full) / np.where(opacity > 0, opacity, full)
        if values.dtype.kind == "f":
            return straight
        return np.minimum(straight, full).astype(values.dtype)


def _in_thirds(values: np.ndarray, reduce: Any) -> np.ndarray:
    """Three bands, each from a run of neighbouring ones."""
    return np.dstack([reduce(run, axis=2) for run in np.array_split(values, 3, axis=2)])


def _is_preview(page: Any, main: Any) -> bool:
    """Whether an untagged page is an overview or a thumbnail: the main one's shape, or tiny."""
    width, height = page.imagewidth, page.imagelength
    if 2 * width > main.imagewidth + 1 or 2 * height > main.imagelength + 1 or page is main:
        return False
    is_alike = abs(width * main.imagelength / main.imagewidth - height) <= 2
    return is_alike or max(width, height) <= _THUMBNAIL_SIDE


def _with_tags(page: Any) -> Any:
    """For some microscopes' files, tifffile gives frames that lack a page's tags."""
    return page.aspage()
