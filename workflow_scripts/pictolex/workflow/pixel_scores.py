"""Maps against masks. Each image gives two small histograms, however many pixels it has."""

from collections.abc import Callable, Sequence

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.records import Columns, Record
from pictolex.core.stage import Mapper
from pictolex.data.limits import UnreadableImage
from pictolex.data.masks import mask_files
from pictolex.features.extractor import Picture
from pictolex.tasks.anomaly import PIXELS
from pictolex.workflow.sources import OpenListing

_EDGES = np.geomspace(2**-6, 2**6, 511)
_LONGEST_SIDE, _LONGEST_MASK = 512, 4096


class PixelCounter:
    """Adds the column `PIXELS` to predictions: (2, levels) counts of good and of faulty pixels.

    A good image has no faulty pixel. A faulty image without a mask is not counted.
    """

    def __init__(
        self,
        predict: Callable[[Sequence[Record]], Columns],
        mapper: Mapper,
        files: OpenListing,
        normal: str,
    ) -> None:
        self._predict, self._mapper, self._files, self._normal = predict, mapper, files, normal

    def __call__(self, records: Sequence[Record]) -> Columns:
        return self._predict(records) | {PIXELS: np.array(list(map(self._counts, records)))}

    def _counts(self, record: Record) -> np.ndarray:
        counts = np.zeros((2, len(_EDGES) + 1), np.int32)
        entries = reversed(self._files.entries(image := record["sha256"]))
        if entry := next((own for own in entries if own.mask or own.label == self._normal), None):
            shape: tuple[int, int] = self._files.load(image).read(max_side=_LONGEST_SIDE).shape
            is_faulty = np.zeros(shape, bool)
            for file in mask_files(entry):
                is_faulty |= _read_mask(file, shape)
            levels = np.digitize(self._mapper(record, shape)[0], _EDGES)
            for row, pixels in enumerate((~is_faulty, is_faulty)):
                counts[row] = np.bincount(levels[pixels], minlength=counts.shape[1])
        return counts


def _read_mask(file: str, shape: tuple[int, int]) -> np.ndarray:
    """Where a mask is marked, at the size of its image."""
    from PIL import Image

    try:
        grey = Picture(file).read(max_side=_LONGEST_MASK)
    except UnreadableImage as error:
        raise InputError(f"The mask {file} cannot be read: {error}. Replace it.") from None
    # Marks may have any value, even 1. JPEG leaves faint specks round them.
    marked = Image.fromarray(grey > grey.max() // 8)
    return np.asarray(marked.resize(shape[::-1], Image.Resampling.NEAREST))
