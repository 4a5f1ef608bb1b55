"""VLFeat 0.9.21 through ctypes, as a peer. Debian ships it as libvlfeat1."""

import ctypes
from ctypes import c_int, c_size_t, c_void_p
from functools import cache

import numpy as np

_FLOAT, _IMPROVED, _BY_COMPONENT_AND_ROOT = 1, 3, 3


class _DenseFilter(ctypes.Structure):
    """The start of VlDsiftFilter. Its accessors are inline, so the library does not export them."""

    _fields_ = (
        ("geometry", c_int * 13),
        ("flat", c_int),
        ("window", ctypes.c_double),
        ("count", c_int),
        ("length", c_int),
        ("frames", c_void_p),
        ("values", ctypes.POINTER(ctypes.c_float)),
    )


@cache
def library() -> ctypes.CDLL:
    """The library, on one thread. Raises OSError if it is not installed."""
    vl = ctypes.CDLL("libvl.so.1")
    vl.vl_set_num_threads(c_size_t(1))
    vl.vl_dsift_new_basic.restype = ctypes.POINTER(_DenseFilter)
    return vl


def _at(array: np.ndarray) -> c_void_p:
    return array.ctypes.data_as(c_void_p)


def dense_sift(grey: np.ndarray, patch: int = 16, stride: int = 8) -> np.ndarray:
    """(rows, columns, 128) descriptors in the fast mode, on the grid that pictolex uses."""
    # VLFeat puts its first cell's centre on the first pixel, and ours is half a cell further in.
    pixels = np.ascontiguousarray(grey[patch // 8 :, patch // 8 :], np.float32)
    dense = library().vl_dsift_new_basic(*pixels.shape[::-1], stride, patch // 4)
    dense.contents.flat = 1
    library().vl_dsift_process(dense, _at(pixels))
    rows, columns = ((side - 1 - 3 * patch // 4) // stride + 1 for side in pixels.shape)
    values = np.ctypeslib.as_array(dense.contents.values, (rows, columns, 128))
    rows, columns = ((side - patch) // stride + 1 for side in grey.shape)
    descriptors = (values[:rows, :columns] * 512).clip(max=255).astype(np.uint8)
    library().vl_dsift_delete(dense)
    return descriptors


def fisher(
    points: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """The improved Fisher vector of float32 arrays, as (2, components, dimensions)."""
    result, (size, length) = np.empty((2, *means.shape), np.float32), means.shape
    library().vl_fisher_encode(
        _at(result), _FLOAT, _at(means), c_size_t(length), c_size_t(size), _at(variances),
        _at(weights), _at(points), c_size_t(len(points)), _IMPROVED,
    )  # fmt: skip
    return result


def vlad(points: np.ndarray, centres: np.ndarray, words: np.ndarray) -> np.ndarray:
    """VLAD with square roots and each word normalised, as (words, dimensions)."""
    result, (size, length) = np.empty_like(centres), centres.shape
    memberships = np.zeros((len(points), size), np.float32)
    memberships[np.arange(len(points)), words] = 1
    library().vl_vlad_encode(
        _at(result), _FLOAT, _at(centres), c_size_t(length), c_size_t(size), _at(points),
        c_size_t(len(points)), _at(memberships), _BY_COMPONENT_AND_ROOT,
    )  # fmt: skip
    return result
