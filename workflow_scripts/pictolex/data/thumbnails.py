"""Pairs of images whose thumbnails show one picture, up to a turn, trimming and exposure.

Some images align by chance. Any two discs or gratings do, so such plain images must also agree
pixel by pixel.
"""

from collections.abc import Callable

import numpy as np

from pictolex.compute.threads import in_parallel, spans
from pictolex.data.alignment import align
from pictolex.data.copies import THUMBNAIL_SIDE
from pictolex.data.sketches import (
    FREQUENCIES,
    TURNS,
    distinct,
    likely_turns,
    neighbours,
    sketch,
    subject_sketch,
    turned,
)

MATCH = np.dtype([("pair", "i8", 2), ("turn", "u1"), ("trim", "f4", 4), ("mismatch", "f4")])
"""The turn and then the trim take the pair's first image, the source, to its second, the target."""
_COARSE_SIDE = 16
_MOST_GAP = 5
_BATCH = 512


class Thumbnails:
    """The fingerprints of some images, ready to be searched."""

    def __init__(self, fingerprint: Callable[[int], bytes], count: int) -> None:
        self._fingerprint, self._brightness = fingerprint, np.empty(count)
        self._coarse = np.empty((count, _COARSE_SIDE, _COARSE_SIDE), np.uint8)
        self._sketches = np.empty((2, count, FREQUENCIES, FREQUENCIES), np.int16)
        list(in_parallel(self._summarise, spans(count, _BATCH)))

    def matches(self, images: np.ndarray, kin: np.ndarray) -> np.ndarray:
        """Each MATCH among `images` between two values of `kin`, the closest first."""
        # Among look-alikes, a trimmed copy is near its original only in the subject's sketch.
        codes = distinct(np.concatenate([neighbours(own[images], kin) for own in self._sketches]))
        batches = (
            images[np.column_stack(np.divmod(codes[span], len(images)))]
            for span in spans(len(codes), 4 * _BATCH)
        )
        found = np.concatenate([np.empty(0, MATCH), *in_parallel(self._matching, batches)])
        return found[np.argsort(found["mismatch"], kind="stable")]

    def _summarise(self, span: slice) -> None:
        fine = self._fine(np.arange(span.start, span.stop))
        self._brightness[span], self._coarse[span] = fine.mean(axis=(1, 2)) + 1, _shrink(fine)
        self._sketches[:, span] = sketch(self._coarse[span]), subject_sketch(fine)

    def _fine(self, images: np.ndarray) -> np.ndarray:
        joined = bytearray().join(map(self._fingerprint, images.ravel().tolist()))
        return np.frombuffer(joined, np.uint8).reshape(*images.shape, *[THUMBNAIL_SIDE] * 2)

    def _matching(self, pairs: np.ndarray) -> np.ndarray:
        # The darker image is the source, since no tone curve brings back burnt-out highlights.
        pairs = np.take_along_axis(pairs, np.argsort(self._brightness[pairs], kind="stable"), 1)
        rows, turns = np.nonzero(
            np.logical_or(
                *(likely_turns(*own[pairs.T].astype(np.float32)) for own in self._sketches)
            )
        )
        found = np.zeros(len(rows), MATCH)
        found["pair"], found["turn"] = pairs[rows], turns
        _align(found, self._coarse[found["pair"]], is_fine=False)
        found = found[np.isfinite(found["mismatch"])]
        _align(found, fine := self._fine(found["pair"]), is_fine=True)

        # Highlights burn out before shrinking blends them, so a brighter copy fits less well.
        darker, brighter = self._brightness[found["pair"].T]
        keep = found["mismatch"] < np.interp(brighter / darker, (1.03, 1.2), (1.4, 2.5))
        doubtful = np.flatnonzero(keep)
        doubtful = doubtful[_largest_gap(fine[doubtful]) >= _MOST_GAP]
        keep[doubtful] = ~_is_plain(fine[doubtful, 0])
        return found[keep]


def _align(matches: np.ndarray, pairs: np.ndarray, is_fine: bool) -> None:
    """In place: turn the sources of (n, 2, side, side) `pairs`, and update trim and mismatch."""
    for turn in range(1, TURNS):
        rows = matches["turn"] == turn
        pairs[rows, 0] = turned(pairs[rows, 0], turn)
    trims = matches["trim"].copy()
    matches["mismatch"], matches["trim"] = align(pairs, trims, is_fine), trims


def _largest_gap(pairs: np.ndarray) -> np.ndarray:
    """The most that each pair differs anywhere, in grey levels, once their contrast is equal."""
    both = pairs.swapaxes(0, 1).astype(np.float32)
    both -= both.mean(axis=(2, 3), keepdims=True)
    contrast = both.std(axis=(2, 3), keepdims=True) + 1e-3
    both *= contrast.min(axis=0) / contrast
    return np.abs(both[0] - both[1]).max(axis=(1, 2))


def _is_plain(thumbnails: np.ndarray) -> np.ndarray:
    """Whether each has detail in only a small part of its frame, or at only a few frequencies."""
    down, across = np.gradient(thumbnails.astype(np.float32), axis=(1, 2))
    energy = across**2 + down**2
    has_detail = energy > 0.02 * energy.mean(axis=(1, 2), keepdims=True)
    window = np.hanning(THUMBNAIL_SIDE).astype(np.float32)
    power = np.abs(np.fft.fft2((across + 1j * down) * window * window[:, None])) ** 2
    power = np.sort(power.reshape(-1, THUMBNAIL_SIDE**2))
    # Four peaks, each of which the window spreads over 3 x 3 frequencies.
    is_periodic = power[:, -36:].sum(axis=1) > 0.8 * power.sum(axis=1)
    return is_periodic | (has_detail.mean(axis=(1, 2)) < 0.2)


def _shrink(fine: np.ndarray) -> np.ndarray:
    """Smaller thumbnails, blurred enough that alignment converges from afar."""
    factor = THUMBNAIL_SIDE / _COARSE_SIDE
    offsets = (np.arange(THUMBNAIL_SIDE) + 0.5) / factor - np.arange(0.5, _COARSE_SIDE)[:, None]
    weights = np.exp(-0.5 * (offsets / 0.7) ** 2, dtype=np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    coarse = weights @ fine @ weights.T
    # Little is left of a fine texture, so stretch it before rounding. Only white may become white.
    top = np.maximum(coarse.max(axis=(1, 2), keepdims=True), 240)
    coarse -= coarse.min(axis=(1, 2), keepdims=True)
    return np.rint(coarse * top / (coarse.max(axis=(1, 2), keepdims=True) + 0.01)).astype(np.uint8)
