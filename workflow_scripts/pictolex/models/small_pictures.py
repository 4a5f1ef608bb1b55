"""Small copies of some training images, so that a model can show a good one wherever it goes."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice, repeat

import numpy as np

from pictolex.core.records import Record
from pictolex.features.extractor import Extractor, Picture

_MOST, _SIDE = 500, 288


def small_pictures(extractor: Extractor | None, images: Iterable[Picture]) -> Iterator[Record]:
    """Without end: `picture`, a JPEG file's bytes that are empty after the first images.

    Without an extractor to read them by, there is no such column.
    """
    from PIL import Image

    if extractor is None:
        yield from repeat({})
        return
    for image in islice(images, _MOST):
        small, file = Image.fromarray(extractor.pixels(image, colour=True)), io.BytesIO()
        small.thumbnail((_SIDE, _SIDE))
        small.save(file, "JPEG", quality=80)
        yield {"picture": np.frombuffer(file.getvalue(), np.uint8)}
    yield from repeat({"picture": np.empty(0, np.uint8)})
