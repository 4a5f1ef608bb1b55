"""Where the evidence for a prediction lies, found by blurring one part of the image at a time.

This needs nothing but scores, so it serves every method, and shows what the model really depends
on.
"""

import cv2
import numpy as np

from pictolex.models.model import Model

_STEPS = 9


def evidence_map(model: Model, image: np.ndarray, winner: int) -> np.ndarray:
    """For each pixel of an RGB image, how far the winner's lead falls if it is blurred there."""
    height, width = image.shape[:2]
    small = cv2.resize(image, (_STEPS, _STEPS), interpolation=cv2.INTER_AREA)
    blurred = cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    down, across = _windows(height), _windows(width)

    def occluded(row: np.ndarray, column: np.ndarray) -> np.ndarray:
        return (image + np.outer(row, column)[..., None] * (blurred - image) + 0.5).astype(np.uint8)

    variants = [image, *(occluded(row, column) for row in down for column in across)]
    scores = model.decision_function(variants)
    leads = scores[:, winner] - np.delete(scores, winner, axis=1).mean(1)
    falls = (leads[0] - leads[1:]).reshape(_STEPS, _STEPS).astype(np.float32)
    return cv2.resize(falls, (width, height), interpolation=cv2.INTER_CUBIC)


def _windows(length: int) -> np.ndarray:
    """Overlapping windows along one side. A hard edge would be a feature, so they are soft."""
    offsets = (np.arange(length) + 0.5) / length * _STEPS - (np.arange(_STEPS)[:, None] + 0.5)
    return np.clip(2 * (1.25 - np.abs(offsets)), 0, 1).astype(np.float32)
