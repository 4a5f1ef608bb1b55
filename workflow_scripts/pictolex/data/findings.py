"""What `examine` found in all of a data set's images, in little memory."""

import os
from collections.abc import Callable, Iterable
from typing import BinaryIO

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.data.copies import THUMBNAIL_SIDE, Examined, exact_digest
from pictolex.data.read import Source

_FINGERPRINT_BYTES = THUMBNAIL_SIDE**2
_FOUND = np.dtype([("width", "i4"), ("height", "i4"), ("pixels", "S32"), ("is_rough", "?")])
_BLOCKS, _TWIN_LEVELS = 4, 3


class Findings:
    """For each of `count` rows: what was `found`, and any of the `problems` that prevented it.

    A million fingerprints take 2.3 GB, so they wait in the file `spool`.
    """

    def __init__(self, examined: Iterable[Examined | str], count: int, spool: BinaryIO) -> None:
        self.found, self.problems = np.zeros(count, _FOUND), np.full(count, "", object)
        self._spool = spool.fileno()
        for row, own in enumerate(examined):
            if isinstance(own, str):
                self.problems[row] = own
                spool.write(bytes(_FINGERPRINT_BYTES))
            else:
                self.found[row] = own.width, own.height, bytes.fromhex(own.pixels), own.is_rough
                spool.write(own.fingerprint)
        spool.flush()

    def fingerprint(self, row: int) -> bytes:
        """One row's."""
        return os.pread(self._spool, _FINGERPRINT_BYTES, row * _FINGERPRINT_BYTES)

    def exact_digests(self, load: Callable[[int], Source]) -> np.ndarray:
        """Equal only for identical images. Where a rough digest leaves doubt, `load` settles it."""
        digests, is_rough = self.found["pixels"].copy(), self.found["is_rough"]
        doubtful = np.union1d(np.flatnonzero(is_rough & is_repeated(digests)), self._likely_twins())
        exact = in_parallel(lambda row: exact_digest(load(row)), doubtful.tolist())
        digests[doubtful] = list(map(bytes.fromhex, exact))
        return digests

    def _likely_twins(self) -> np.ndarray:
        """The rows with a rough digest that have the size and the look of one with an exact one."""
        found, is_rough = self.found, self.found["is_rough"]
        sizes = found["width"].astype(np.int64) << 32 | found["height"]
        is_shared = np.isin(sizes, np.intersect1d(sizes[is_rough], sizes[~is_rough]))
        rough, exact = np.flatnonzero(is_shared & is_rough), np.flatnonzero(is_shared & ~is_rough)
        if not len(rough):
            return rough
        from scipy.spatial import KDTree

        gaps = KDTree(self._looks(exact)).query(self._looks(rough), p=np.inf)[0]
        return rough[gaps <= _TWIN_LEVELS]

    def _looks(self, rows: np.ndarray) -> np.ndarray:
        """The mean grey levels of a few blocks of each fingerprint."""
        shape = (_BLOCKS, THUMBNAIL_SIDE // _BLOCKS) * 2
        pixels = (np.frombuffer(self.fingerprint(row), np.uint8) for row in rows.tolist())
        return np.array([own.reshape(shape).mean(axis=(1, 3)).ravel() for own in pixels])


def is_repeated(keys: np.ndarray) -> np.ndarray:
    """Whether each key has an equal."""
    _, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[numbers] > 1
