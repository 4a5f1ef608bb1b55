"""Hessian-affine regions with SIFT descriptors (Mikolajczyk and Schmid 2004).

1. `scale_space` finds blobs and saddles, each with a position and a scale sigma.
2. `affine` turns each circle into the ellipse of equal area that fits the gradients round it.
3. The region is that ellipse, enlarged to a mean radius of 3 sqrt(3) sigma.
4. `patches` warps the region to a disc and describes it. It reads the level of the scale space
   whose blur suits the patch's sampling step, so a large region costs no more than a small one.

The constants follow Perdoch, Chum and Matas (2009), so that regions compare with their detector's.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pictolex.core.errors import InputError
from pictolex.features.algorithms import patches
from pictolex.features.algorithms.affine import adapt
from pictolex.features.algorithms.regions import Regions, require_grey
from pictolex.features.algorithms.scale_space import (
    CAMERA_SIGMA,
    SIGMAS,
    STEPS,
    Octave,
    build_octaves,
    find_peaks,
)

THRESHOLD = 32.0
_MAGNIFICATION = 3 * math.sqrt(3)
_BLUR_PER_STEP = 0.7


def hessian_affine(
    grey: np.ndarray, *, threshold: float = THRESHOLD, upright: bool = True, root: bool = False
) -> Regions:
    """The Hessian-affine regions that lie within a 2-D uint8 image, from fine scales to coarse.

    `threshold` is the least response: a Gaussian blob h grey levels high gives h^2 / 16.
    An `upright` patch keeps vertical lines vertical. Otherwise it is turned so that its dominant
    gradient points along +x, and a region with several such directions appears once for each.
    `root` gives RootSIFT.
    """
    if not threshold > 0:
        raise InputError(f"The threshold must be positive, not {threshold}. Try {THRESHOLD:g}.")
    image = require_grey(grey).astype(np.float32)
    octaves = build_octaves(image)
    frames, responses = _detect(octaves, float(threshold))
    inside = _is_inside(frames, *image.shape)
    frames, responses = frames[inside], responses[inside]
    if not upright:
        votes = _on_suitable_levels(patches.angle_votes, image, octaves, frames)
        owners, angles = patches.dominant_angles(votes)
        frames, responses = _turn(frames[owners], angles), responses[owners]
    describe = partial(patches.describe, root=bool(root))
    descriptors = _on_suitable_levels(describe, image, octaves, frames)
    shapes = frames[:, 2:].reshape(-1, 2, 2)
    return Regions(frames[:, :2].copy(), shapes.copy(), descriptors, responses)


def _detect(octaves: list[Octave], threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The regions' frames in image pixels, and their responses."""
    frames, responses = [np.empty((0, 6), np.float32)], [np.empty(0, np.float32)]
    for levels, spacing in octaves:
        for level in range(1, STEPS + 1):
            peaks = find_peaks(levels, level, threshold)
            # Blur makes every shape rounder, so gradients come from the level below.
            adapted, settled = adapt(levels[level - 1], peaks)
            frames.append(adapted[settled] * spacing)
            responses.append(peaks[settled, 3])
    joined = np.concatenate(frames)
    joined[:, 2:] *= _MAGNIFICATION
    return joined, np.concatenate(responses)


def _is_inside(frames: np.ndarray, height: int, width: int) -> np.ndarray:
    """Whether the square patch round each upright region lies in the image."""
    x, y, a, _, c, d = frames.T
    return (np.minimum(x, width - 1 - x) >= a) & (np.minimum(y, height - 1 - y) >= abs(c) + d)


def _turn(frames: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Frames whose +u axis points where `angles` did in the old patches."""
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    u, v = frames[:, 2::2], frames[:, 3::2]
    turned = frames.copy()
    turned[:, 2::2], turned[:, 3::2] = cos * u + sin * v, cos * v - sin * u
    return turned


def _on_suitable_levels(
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
    image: np.ndarray,
    octaves: list[Octave],
    frames: np.ndarray,
) -> np.ndarray:
    """`measure(level, frames)`, with each frame on the level whose blur suits its size best."""
    sources = [(image, 1, CAMERA_SIGMA)] + [
        (levels[level], spacing, SIGMAS[level] * spacing)
        for levels, spacing in octaves
        for level in range(STEPS)
    ]
    radii = np.sqrt(frames[:, 2] * frames[:, 5] - frames[:, 3] * frames[:, 4])
    needs = _BLUR_PER_STEP * radii / patches.RADIUS
    chosen = abs(needs[:, None] - [blur for _, _, blur in sources]).argmin(axis=1)
    parts = [
        measure(level, frames[chosen == index] / spacing)
        for index, (level, spacing, _) in enumerate(sources[: chosen.max(initial=0) + 1])
    ]
    places = np.argsort(np.argsort(chosen, kind="stable"))
    return np.concatenate(parts)[places]
