"""Maps against masks. Each image gives two small histograms, so memory does not grow with pixels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.records import Columns, Record
from pictolex.core.stage import Mapper
from pictolex.data.limits import UnreadableImage
from pictolex.tasks.anomaly import PIXELS

_EDGES = np.geomspace(2**-6, 2**6, 511)
_LONGEST_SIDE = 512


@dataclass(frozen=True)
class PixelCounter:
    """Adds the column `PIXELS` to predictions: (2, levels) counts of good and of faulty pixels."""

    predict: Callable[[Sequence[Record]], Columns]
    mapper: Mapper
    truths: Mapping[str, Sequence[str]]
    """Each image's mask files, by its hash. A good one has none, and one not listed is left out."""
    usual_shape: tuple[int, int]
    """The rows and columns that a good image counts with."""

    def __call__(self, records: Sequence[Record]) -> Columns:
        return self.predict(records) | {PIXELS: np.array(list(map(self._counts, records)))}

    def _counts(self, record: Record) -> np.ndarray:
        counts = np.zeros((2, len(_EDGES) + 1), np.int32)
        if (files := self.truths.get(record["sha256"])) is not None:
            is_faulty = read_masks(files) if files else np.zeros(self.usual_shape, bool)
            levels = np.searchsorted(_EDGES, self.mapper(record, is_faulty.shape)[0])
            for row, pixels in enumerate((~is_faulty, is_faulty)):
                counts[row] = np.bincount(levels[pixels], minlength=counts.shape[1])
        return counts


def read_masks(files: Sequence[str]) -> np.ndarray:
    """Where any of one image's masks is not black. Large masks are shrunk."""
    from pictolex.data.read import read_image

    masks = []
    for file in files:
        try:
            grey = read_image(file, max_side=_LONGEST_SIDE)
        except UnreadableImage as error:
            raise InputError(f"The mask {file} cannot be read: {error}. Replace it.") from None
        # Shrinking and JPEG blur a mask's edge, and its marked pixels may have any value.
        masks.append(grey > grey.max() // 2)
    if len({mask.shape for mask in masks}) > 1:
        raise InputError(f"The masks beside {files[0]} differ in size. Give them the image's.")
    return np.any(masks, axis=0)
