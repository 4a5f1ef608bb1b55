"""Maps for a model whose scores are no sum over regions: blur one part of the image at a time."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from pictolex.features.extractor import Picture

_STEPS = 9


def occlusion_maps(
    score: Callable[[Sequence[Picture]], np.ndarray],
    picture: Picture,
    image: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    """(classes, *shape): how far each score falls if the picture's RGB `image` is blurred there."""
    height, width = image.shape[:2]
    small = cv2.resize(image, (_STEPS, _STEPS), interpolation=cv2.INTER_AREA)
    blurred = cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR).astype(np.float32)

    def occluded(window: np.ndarray) -> Picture:
        variant = Picture((image + window[..., None] * (blurred - image) + 0.5).astype(np.uint8))
        # A file's row of features belongs to the image, however it is blurred.
        variant.described = {by: own for by, own in picture.described.items() if not by.has_regions}
        return variant

    windows = [np.outer(row, column) for row in _windows(height) for column in _windows(width)]
    scores = score(list(map(occluded, [0 * windows[0], *windows])))
    falls = (scores[0] - scores[1:]).T.reshape(-1, _STEPS, _STEPS).astype(np.float32)
    # Each fall is shared among the cells under its window.
    down, across = (own / own.sum(1, keepdims=True).clip(1e-6) for own in map(_windows, shape))
    return down.T @ falls @ across


def _windows(length: int) -> np.ndarray:
    """Overlapping windows along one side. A hard edge would be a feature, so they are soft."""
    offsets = (np.arange(length) + 0.5) / length * _STEPS - (np.arange(_STEPS)[:, None] + 0.5)
    return np.clip(2 * (1.25 - np.abs(offsets)), 0, 1).astype(np.float32)
