"""Hessian-affine regions against pyhesaff and VLFeat: speed, repeatability and correct matches.

`python -m benchmarks.detectors DATA` prints all three.
"""

import ctypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pyhesaff
from scipy.spatial import KDTree

from benchmarks import vlfeat
from benchmarks.timing import Comparison, race
from pictolex.features.algorithms.hessian import THRESHOLD, hessian_affine
from pictolex.features.algorithms.regions import Regions

_LEAST_OVERLAP = 0.6
_STANDARD_RADIUS = 30
# Points spread evenly over the unit disc, as a sunflower's seeds are.
_SEEDS = np.arange(400) + 0.5
_DISC = np.sqrt(_SEEDS / len(_SEEDS)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _SEEDS)
_DISC_POINTS = np.stack([_DISC.real, _DISC.imag]).astype(np.float32)


def read_grey(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def pyhesaff_regions(grey: np.ndarray, upright: bool = True) -> Regions:
    """pyhesaff's regions at its defaults. The shapes leave out the turn, which no measure needs."""
    found, descriptors = pyhesaff.detect_feats_in_image(grey, rotation_invariance=not upright)
    shapes = np.insert(found[:, 2:5], 1, 0, axis=1).reshape(-1, 2, 2)
    return Regions(found[:, :2], shapes, descriptors, np.zeros(len(found), np.float32))


class _VlFrame(ctypes.Structure):
    _fields_ = [(name, ctypes.c_float) for name in ("x", "y", "a11", "a12", "a21", "a22")]


class _VlFeature(ctypes.Structure):
    _fields_ = [("frame", _VlFrame), ("scores", ctypes.c_float * 4)]


def vlfeat_descriptors(vl: ctypes.CDLL, grey: np.ndarray) -> np.ndarray:
    """VLFeat's upright Hessian-affine SIFT, with our threshold, first octave and region size."""
    size, real, pointer = ctypes.c_uint64, ctypes.c_double, ctypes.c_void_p
    vl.vl_covdet_new.restype = vl.vl_sift_new.restype = pointer
    vl.vl_covdet_get_features.restype = ctypes.POINTER(_VlFeature)
    hessian_method, half, side, extent = 2, 15, 31, 3 * np.sqrt(3)
    image, (height, width) = grey.astype(np.float32), grey.shape

    detector = pointer(vl.vl_covdet_new(hessian_method))
    vl.vl_covdet_set_first_octave(detector, size(0))
    vl.vl_covdet_set_peak_threshold(detector, real(THRESHOLD))
    vl.vl_covdet_put_image(detector, image.ctypes, size(width), size(height))
    vl.vl_covdet_detect(detector)
    vl.vl_covdet_drop_features_outside(detector, real(extent))
    vl.vl_covdet_extract_affine_shape(detector)

    features = vl.vl_covdet_get_features(detector)
    descriptors = np.empty((vl.vl_covdet_get_num_features(detector), 128), np.float32)
    sift = pointer(vl.vl_sift_new(16, 16, 1, 3, 0))
    patch, polar = (ctypes.c_float * side**2)(), (ctypes.c_float * (2 * side**2))()
    sampling = size(half), real(extent), real(1)
    layout = size(2), size(2 * side), patch, size(side), size(side), size(side)
    placement = side, side, real(half), real(half), real(0.4 * half / 3), real(0)
    for index, row in enumerate(descriptors):
        vl.vl_covdet_extract_patch_for_frame(detector, patch, *sampling, features[index].frame)
        vl.vl_imgradient_polar_f(polar, ctypes.byref(polar, 4), *layout)
        vl.vl_sift_calc_raw_descriptor(sift, polar, row.ctypes, *placement)
    vl.vl_sift_delete(sift)
    vl.vl_covdet_delete(detector)
    return descriptors


def compare(data: Path) -> list[Comparison]:
    """The time to find and describe upright regions in 40 images, eight of each class."""
    images = [read_grey(path) for path in sorted(data.glob("caltech5/*/*.jpg"))[::50]]
    detectors = {
        "pictolex": hessian_affine,
        "pyhesaff": pyhesaff_regions,
        "VLFeat": partial(vlfeat_descriptors, vlfeat.library()),
    }
    counts = {}

    def run(name: str) -> None:
        counts[name] = np.mean([len(detectors[name](image)) for image in images])

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    work = f"Hessian-affine SIFT, {len(images)} images"
    result = race(work, {name: partial(run, name) for name in detectors})
    cv2.setNumThreads(threads)
    listed = ", ".join(f"{name} {count:.0f}" for name, count in counts.items())
    return [replace(result, remark=f"regions an image: {listed}")]


class Quality(NamedTuple):
    """How well two views' regions agree, in the part of the scene that both show."""

    regions: int
    """The count in the view that has fewer there."""
    repeatability: float
    """The share of those that pair off, one to one, with an overlap error under 40%."""
    correct_matches: int
    """The pairs that overlap so, and whose descriptors are each other's nearest."""


def _project(regions: Regions, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and shapes in the other view, by the homography's derivative at each centre."""
    points = regions.xy @ homography[:, :2].T + homography[:, 2]
    xy = points[:, :2] / points[:, 2:]
    derivatives = (homography[:2, :2] - xy[:, :, None] * homography[2, :2]) / points[:, 2:, None]
    return xy, derivatives @ regions.shapes


def _is_visible(xy: np.ndarray, shapes: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    reach = np.linalg.norm(shapes, axis=2)
    return np.all((xy >= reach) & (xy + reach <= size[::-1]), axis=1)


def overlaps(offsets: np.ndarray, shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union for pairs of ellipses whose centres are `offsets` apart.

    Both are first enlarged by the factor that gives the first a mean radius of 30 pixels, so that a
    detector gains nothing by drawing larger regions.
    """
    area, other_area = abs(np.linalg.det(shapes)), abs(np.linalg.det(others))
    offsets = offsets * np.sqrt(area)[:, None] / _STANDARD_RADIUS
    inverse = np.linalg.inv(others)
    points = (inverse @ shapes).astype(np.float32) @ _DISC_POINTS
    points -= (inverse @ offsets[:, :, None]).astype(np.float32)
    shared = area * (points[:, 0] ** 2 + points[:, 1] ** 2 < 1).mean(axis=1)
    return shared / (area + other_area - shared)


def quality(
    first: Regions, second: Regions, homography: np.ndarray, size: tuple[int, ...]
) -> Quality:
    """The measures of Mikolajczyk et al. (2005), for two images of (height, width) `size`."""
    xy, shapes = _project(second, np.linalg.inv(homography))
    here = np.flatnonzero(_is_visible(*_project(first, homography), size))
    there = np.flatnonzero(_is_visible(xy, shapes, size))

    # Ellipses further apart than the standard radius, or of unlike areas, cannot overlap enough.
    near = KDTree(first.xy[here]).sparse_distance_matrix(
        KDTree(xy[there]), _STANDARD_RADIUS, output_type="ndarray"
    )
    i, j = here[near["i"]], there[near["j"]]
    ratios = abs(np.linalg.det(first.shapes)[i] / np.linalg.det(shapes)[j])
    alike = np.minimum(ratios, 1 / ratios) > _LEAST_OVERLAP
    i, j = i[alike], j[alike]
    overlap = overlaps(xy[j] - first.xy[i], first.shapes[i], shapes[j])
    best_first = np.argsort(-overlap, kind="stable")[: np.sum(overlap > _LEAST_OVERLAP)]
    pairs = list(zip(i[best_first], j[best_first], strict=True))

    paired, partners = set(), set()
    for one, other in pairs:
        if one not in paired and other not in partners:
            paired.add(one)
            partners.add(other)

    ours, theirs = (
        view.astype(np.float32) for view in (first.descriptors[here], second.descriptors[there])
    )
    distances = (ours**2).sum(axis=1)[:, None] - 2 * ours @ theirs.T + (theirs**2).sum(axis=1)
    nearest = distances.argmin(axis=1)
    mutual = distances.argmin(axis=0)[nearest] == np.arange(len(here))
    correct = set(zip(here[mutual], there[nearest[mutual]], strict=True)).intersection(pairs)
    regions = min(len(here), len(there))
    return Quality(regions, len(paired) / regions, len(correct))


def sequence_quality(detect: Callable[[np.ndarray], Regions], folder: Path) -> list[Quality]:
    """Image 1 of an Oxford sequence against images 2, 3 and 4."""
    reference = read_grey(folder / "img1.png")
    first = detect(reference)
    return [
        quality(
            first,
            detect(read_grey(folder / f"img{number}.png")),
            np.loadtxt(folder / f"H1to{number}p"),
            reference.shape,
        )
        for number in (2, 3, 4)
    ]
