"""Sets of near-copies, in close to linear time.

1. `sketches` finds each image's nearest few, under any flip or quarter turn.
2. `thumbnails` keeps the pairs that align.
3. `detail` decodes both images again, and confirms or refuses the pair.

Sets grow as in Boruvka's algorithm: each tries only its closest match with another set. So a clip
costs about one confirmation a frame, and look-alikes from a fixed camera cost _TRIES each. A
frame's nearest few may all lie on its side of a camera move, so the sets that grew are searched
again, for neighbours outside themselves.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.core.folds import rank_in_class
from pictolex.data.read import Source, read_image
from pictolex.data.thumbnails import Thumbnails

_TRIES = 2  # Confirmations that each set asks for, in each search.
_MOST_SEARCHED = 64  # Members of one set. A whole clip would fill the leaves of the search forest.


def near_copy_sets(
    fingerprint: Callable[[int], bytes],
    source: Callable[[int], Source],
    labels: Sequence[str],
    is_grouped: np.ndarray,
) -> np.ndarray:
    """For each image, the lowest index in its set of near-copies (its own, if it has none).

    `source` gives an image to decode. No set holds two images for which `is_grouped` is true.
    """
    if len(labels) < 2 or is_grouped.all():
        return np.arange(len(labels))

    def confirm(match: np.void) -> bool:
        from pictolex.data.detail import FULL_SIDE, same_picture  # OpenCV is slow to import.

        pair = match["pair"].tolist()
        one, other = (read_image(source(i), max_side=FULL_SIDE, colour=True) for i in pair)
        strict = labels[pair[0]] != labels[pair[1]]
        return same_picture(one, other, int(match["turn"]), match["trim"], strict=strict)

    thumbnails, sets = Thumbnails(fingerprint, len(labels)), _Sets(is_grouped)
    searched = np.arange(len(labels))
    while len(searched):
        sizes = sets.sizes()
        matches = thumbnails.matches(searched, sets.kin(searched))
        for _ in range(_TRIES):
            matches = matches[np.not_equal(*sets.kin(matches["pair"].T))]
            closest = np.unique(np.unique(sets.first[matches["pair"]], return_index=True)[1] // 2)
            confirmed = np.fromiter(in_parallel(confirm, matches[closest]), bool)
            sets.join(matches["pair"][closest[confirmed]])
            matches = np.delete(matches, closest)
        searched = sets.sample(np.flatnonzero(sets.sizes() > sizes))
    return sets.first


class _Sets:
    """Disjoint sets of images, each known by its first member."""

    def __init__(self, is_grouped: np.ndarray) -> None:
        self.first = np.arange(len(is_grouped))
        self._is_grouped = is_grouped.copy()

    def sizes(self) -> np.ndarray:
        """The size of each image's set."""
        return np.bincount(self.first)[self.first]

    def kin(self, images: np.ndarray) -> np.ndarray:
        """Equal for images that need not, or may not, be joined."""
        return np.where(self._is_grouped[self.first[images]], -1, self.first[images])

    def sample(self, images: np.ndarray) -> np.ndarray:
        """Of these images, the first few of each set."""
        images = images[np.argsort(self.first[images], kind="stable")]
        return images[rank_in_class(self.first[images]) < _MOST_SEARCHED]

    def join(self, pairs: np.ndarray) -> None:
        """Join each pair's sets in turn, unless both hold a grouped image by then."""
        for pair in pairs.tolist():
            low, high = sorted(map(self._find, pair))
            if not (self._is_grouped[low] and self._is_grouped[high]):
                self.first[high] = low
                self._is_grouped[low] |= self._is_grouped[high]
        while (self.first != self.first[self.first]).any():
            self.first = self.first[self.first]

    def _find(self, image: int) -> int:
        while self.first[image] != image:
            self.first[image] = self.first[self.first[image]]
            image = self.first[image]
        return image


def connected_sets(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest one that a chain of (n, 2) `links` joins it to."""
    sets = _Sets(np.zeros(count, bool))
    sets.join(links)
    return sets.first
