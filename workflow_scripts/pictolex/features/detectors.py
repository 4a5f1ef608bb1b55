"""SIFT on regions that a detector finds."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from pictolex.core.stage import Fitted, Record, Transform, Upstream, Wiring
from pictolex.features.extractor import COLUMNS, Extractor, columns_of_regions

if TYPE_CHECKING:
    from pictolex.features.algorithms.regions import Regions


class Detector(Extractor):
    """Elliptical regions. `shapes` maps the unit circle to each."""

    upright: bool = True
    """False turns each patch to its dominant gradient, so that descriptors survive rotation."""
    root: bool = False
    """RootSIFT: square roots of the descriptor, scaled to sum to 1."""

    def detect(self, grey: np.ndarray) -> "Regions":
        """The regions of one image."""
        raise NotImplementedError

    def wiring(self, upstream: Upstream) -> Wiring:
        return Wiring(rule="features", needs=("image",), gives=(*COLUMNS, "shapes", "responses"))

    def prepare(self, fitted: Fitted) -> Transform:
        def transform(record: Record) -> Record:
            grey = self.pixels(record)
            return columns_of_regions(grey, self.detect(grey))

        return transform


class HessianAffine(Detector):
    """Blobs of the Hessian's determinant, each adapted to an ellipse."""

    kind: Literal["hessian-affine"] = "hessian-affine"
    threshold: float | None = Field(default=None, gt=0)
    """The weakest response that counts. The default is 32, and less finds more regions."""

    def detect(self, grey: np.ndarray) -> "Regions":
        from pictolex.features.algorithms.hessian import hessian_affine

        extra = {} if self.threshold is None else {"threshold": self.threshold}
        return hessian_affine(grey, upright=self.upright, root=self.root, **extra)


class DifferenceOfGaussians(Detector):
    """OpenCV's SIFT detector, which finds round blobs."""

    kind: Literal["dog"] = "dog"

    def detect(self, grey: np.ndarray) -> "Regions":
        from pictolex.features.algorithms.dog import dog_sift

        return dog_sift(grey, upright=self.upright, root=self.root)
