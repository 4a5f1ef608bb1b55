"""Colour descriptors on the dense grid."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from pictolex.stages.dense import Grid

if TYPE_CHECKING:
    from pictolex.features.regions import Regions


class DenseColour(Grid):
    """The mean and spread of brightness and two opponent colours, in 4 x 4 cells of each patch."""

    in_colour: ClassVar[bool] = True
    mirror_module: ClassVar[str] = "pictolex.features.colour"

    kind: Literal["colour"] = "colour"

    def describe(self, image: np.ndarray) -> "Regions":
        from pictolex.features.colour import dense_colour

        return dense_colour(image, self.patch, self.stride)
