"""Descriptors on a regular grid, at one scale or several."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.core.records import Record
from pictolex.core.settings import Listed
from pictolex.features.extractor import Extractor, Picture, columns_of, rescale

if TYPE_CHECKING:
    from pictolex.features.algorithms.regions import Regions

Scale = Annotated[float, Field(gt=0, le=4)]


class Grid(Extractor):
    """Square patches. `grids` has a row for each scale: rows, columns, patch and stride."""

    extra_columns: ClassVar = ("grids",)
    in_colour: ClassVar[bool] = False

    patch: int = Field(default=16, ge=4, le=256)
    """A patch's side in pixels."""
    stride: int = Field(default=8, ge=1, le=256)
    """Pixels from one patch to the next."""
    scales: Annotated[tuple[Scale, ...], Listed] = Field(
        default=(1.0,), min_length=1, max_length=16
    )
    """The image is resized by each factor, and described at each size."""

    @property
    def streamed(self) -> bool:
        return len(self.scales) > 1 or self.stride / self.scales[0] < 6

    def describe(self, image: np.ndarray) -> "Regions":
        """The patches of one scale."""
        raise NotImplementedError

    def shapes(
        self, record: Record, regions: np.ndarray, window: float | None = None
    ) -> np.ndarray:
        ends = np.cumsum(record["grids"][:, 0] * record["grids"][:, 1])
        of_grids = np.tile(self._fitting_scales(record["height"], record["width"]), self.views)
        scales = of_grids[np.searchsorted(ends, regions, side="right")]
        return np.eye(2) * ((window or self.patch) / 2 / scales)[:, None, None]

    def _fitting_scales(self, height: int, width: int) -> list[float]:
        """The scales, raised where a narrow image would have no room for one row of patches."""
        least = min(1, self.patch / min(height, width))
        return [max(scale, least) for scale in self.scales]

    def extract(self, picture: Picture) -> Record:
        image = self.pixels(picture, self.in_colour)
        places, descriptors, grids = [], [], []
        for scale in self._fitting_scales(*image.shape[:2]):
            scaled = rescale(image, scale)
            found = self.describe(scaled)
            places.append(found.xy * np.float32(1 / scale))
            descriptors.append(found.descriptors)
            counts = (max(0, (side - self.patch) // self.stride + 1) for side in scaled.shape[:2])
            grids.append((*counts, self.patch, self.stride))
        columns = columns_of(image, np.concatenate(places), np.concatenate(descriptors))
        return columns | {"grids": np.array(grids, np.int32)}


class DenseSift(Grid):
    """Upright SIFT on a regular grid."""

    mirror_module: ClassVar[str] = "pictolex.features.algorithms.sift"

    kind: Literal["dense"] = "dense"
    root: bool = False
    """RootSIFT: square roots of the descriptor, scaled to sum to 1."""
    min_contrast: float = Field(default=0, ge=0)
    """Patches with no more contrast than this, in grey levels a pixel, count as blank."""

    def describe(self, image: np.ndarray) -> "Regions":
        from pictolex.features.algorithms.dense_sift import dense_sift

        return dense_sift(
            image, self.patch, self.stride, root=self.root, min_contrast=self.min_contrast
        )


class DenseColour(Grid):
    """The mean and spread of brightness and two opponent colours, in 4 x 4 cells of each patch."""

    in_colour: ClassVar[bool] = True
    mirror_module: ClassVar[str] = "pictolex.features.algorithms.colour"

    kind: Literal["colour"] = "colour"

    def describe(self, image: np.ndarray) -> "Regions":
        from pictolex.features.algorithms.colour import dense_colour

        return dense_colour(image, self.patch, self.stride)
