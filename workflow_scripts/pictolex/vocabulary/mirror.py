"""What a left-right flip of the image does to a vector.

A flip permutes a SIFT descriptor. If a vocabulary's words come in pairs, 2k and 2k + 1, that are
each other's mirror image, it also just permutes the words, and so the encoding. The mirrored
image's encoding is then known without computing it.
"""

from typing import NamedTuple

import numpy as np


class Mirror(NamedTuple):
    """Reorders a vector's numbers, and reflects those with sign -1 about `origin`."""

    order: np.ndarray
    signs: np.ndarray
    origin: float = 0.0

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors[..., self.order] - self.origin) * self.signs + self.origin

    @classmethod
    def reordering(cls, order: np.ndarray) -> "Mirror":
        """A mirror that changes no sign."""
        return cls(np.asarray(order), np.ones(len(order), np.float32))

    @classmethod
    def of_pairs(cls, size: int) -> "Mirror":
        """The mirror of a histogram over paired words."""
        return cls.reordering(np.arange(size) ^ 1)

    def with_partners(self, vectors: np.ndarray) -> np.ndarray:
        """Each row followed by its mirror image."""
        return np.stack([vectors, self(vectors)], axis=1).reshape(-1, vectors.shape[1])
