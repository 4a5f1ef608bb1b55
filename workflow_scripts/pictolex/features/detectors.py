"""SIFT on regions that a detector finds."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.core.records import Record
from pictolex.features.extractor import Extractor, Picture, columns_of

if TYPE_CHECKING:
    from pictolex.features.algorithms.regions import Regions


class Detector(Extractor):
    """Elliptical regions. `shapes` maps the unit circle to each."""

    extra_columns: ClassVar = ("shapes", "responses")

    upright: bool = True
    """False turns each patch to its dominant gradient, so that descriptors survive rotation."""
    root: bool = False
    """RootSIFT: square roots of the descriptor, scaled to sum to 1."""

    def detect(self, grey: np.ndarray) -> "Regions":
        """The regions of one image."""
        raise NotImplementedError

    def extract(self, picture: Picture) -> Record:
        found = self.detect(grey := self.pixels(picture))
        columns = columns_of(grey, found.xy, found.descriptors)
        return columns | {"shapes": found.shapes, "responses": found.responses}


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
