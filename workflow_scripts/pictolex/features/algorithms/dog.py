"""Lowe's difference-of-Gaussians regions with SIFT descriptors, from OpenCV.

A keypoint of size 2 sigma has cells 3 sigma wide. Its region here is the circle that those 4 x 4
cells enclose, of radius 6 sigma. Descriptors are reordered into the layout of `features.sift`.
"""

import cv2
import numpy as np

from pictolex.features.algorithms.regions import Regions, require_grey
from pictolex.features.algorithms.sift import ORIENTATIONS, SIZE

_RADIUS_PER_SIZE = 3
# OpenCV counts orientations from +x toward -y.
_ORDER = np.arange(SIZE).reshape(-1, ORIENTATIONS)[:, -np.arange(ORIENTATIONS)].ravel()


def dog_sift(grey: np.ndarray, *, upright: bool = True, root: bool = False) -> Regions:
    """The circular regions of a 2-D uint8 image, sorted by x, y, size and angle.

    Unless `upright`, a region appears once for each of its dominant gradient directions, turned to
    that direction. `root` gives RootSIFT.
    """
    grey = require_grey(grey)
    # Without the precise upscale, every position is a quarter of a pixel off.
    detector = cv2.SIFT.create(enable_precise_upscale=True)
    keypoints = detector.detect(grey) if grey.size else ()
    if upright:
        for keypoint in keypoints:
            keypoint.angle = 0
    table = np.array([(*k.pt, k.size, k.angle, k.response) for k in keypoints], np.float32)
    table = table.reshape(-1, 5)
    _, distinct = np.unique(table[:, :4], axis=0, return_index=True)
    table = table[distinct]

    descriptors = np.empty((0, SIZE), np.float32)
    if keypoints:
        descriptors = np.asarray(detector.compute(grey, [keypoints[i] for i in distinct])[1])
    if root:
        descriptors = 512 * np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))
    descriptors = descriptors.take(_ORDER, axis=1).round().clip(max=255).astype(np.uint8)

    radii, angles = _RADIUS_PER_SIZE * table[:, 2], np.radians(table[:, 3])
    cos, sin = radii * np.cos(angles), radii * np.sin(angles)
    shapes = np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
    return Regions(table[:, :2].copy(), shapes, descriptors, table[:, 4].copy())
