"""Dividing an image among its keywords.

Each place is shared among the keywords and "none" by a softmax, in which a keyword that the whole
image is unlikely to have is held back. The shares then diffuse between nearby pixels of like
colour, which moves their borders to the image's edges (as in Araslanov and Roth 2020).
"""

import cv2
import numpy as np
from scipy import sparse

f32 = np.float32
MAP_SIDE = 128
_LIKELY = 0.1  # From this probability on, a keyword is not held back at all.
_REACHES, _STEPS = (1, 2, 4, 8), 10
_CONTRAST, _NOISE = 0.25, 0.3  # A share of the local contrast, and a difference in CIELAB.
_EVIDENCE_BLUR = 3.0
_NEGLIGIBLE = 1e-3


def divide(log_odds: np.ndarray, probabilities: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(keywords, rows, columns) shares from 0 to 1, whose sum leaves what has no keyword.

    `log_odds` are each keyword's against none, on any grid that covers the RGB `pixels`.
    """
    zoom = MAP_SIDE / max(pixels.shape[:2])
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    held_back = log_odds + np.log(np.clip(probabilities / _LIKELY, 1e-6, 1))[:, None, None]
    top = np.maximum(held_back.max(0), 0)
    odds = np.exp((held_back - top).clip(-60))
    coarse = (odds / (odds.sum(0) + np.exp(-top))).astype(f32)
    shares = np.stack([cv2.resize(own, size) for own in coarse])
    seen = coarse.max((1, 2)) > _NEGLIGIBLE
    if seen.any():
        small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        shares[seen] = along_edges(shares[seen], small)
    return shares


def evidence_log_odds(evidence: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """From each place's (keywords, rows, columns) share of a classifier's scores.

    Each keyword's shares are measured against their own spread in the image. That says nothing of
    whether it is there at all, so the whole image's probability counts in full.
    """
    smooth = np.stack([cv2.GaussianBlur(own, (0, 0), _EVIDENCE_BLUR) for own in evidence])
    spreads = np.sqrt(np.square(smooth).mean((1, 2), keepdims=True)) + 1e-30
    return smooth / spreads - 1 + np.log(probabilities.clip(_LIKELY))[:, None, None]


def along_edges(maps: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(maps, rows, columns), smoothed within the regions of an RGB image of the same size."""
    height, width = pixels.shape[:2]
    colours = cv2.cvtColor(pixels.astype(f32) / 255, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    ring = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    offsets = np.multiply.outer(_REACHES, ring).reshape(-1, 2).T
    places = np.indices((height, width)).reshape(2, -1, 1) + offsets[:, None]
    neighbours = np.ravel_multi_index(tuple(places), (height, width), mode="clip")
    distances = np.sqrt(sum(np.square(own[neighbours] - own[:, None]) for own in colours.T))
    weights = np.exp(-distances / (_CONTRAST * distances.mean(1, keepdims=True) + _NOISE))
    weights /= weights.sum(1, keepdims=True)
    starts = np.arange(len(colours) + 1) * neighbours.shape[1]
    step = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (len(colours),) * 2)
    values = maps.reshape(len(maps), -1).T
    for _ in range(_STEPS):
        values = step @ values
    return values.T.reshape(maps.shape)
