"""What all feature stages share: decoding at a bounded size."""

from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from pictolex.core.settings import Listed
from pictolex.core.stage import PLACES, Record, Stage

if TYPE_CHECKING:
    from pictolex.features.algorithms.regions import Regions

COLUMNS = (*PLACES, "descriptors")
Bounds = Annotated[tuple[float, ...], Listed]


class Picture:
    """An `image` that several branches describe, and that is decoded only once for them all."""

    def __init__(self, source: Any) -> None:
        from pictolex.data.read import read_image

        self.read = cache(partial(read_image, source))


class Extractor(Stage):
    """Regions and their descriptors, from the column `image`: a file's bytes, or an array."""

    mirror_module: ClassVar[str] = ""
    """If a left-right flip only reorders a descriptor, the module whose `mirror_order` says how."""

    max_side: int = Field(default=640, ge=16, le=8192)
    """Larger images are shrunk, while decoding, until their longer side has this many pixels."""
    min_side: int = Field(default=128, ge=0, le=8192)
    """Smaller images are enlarged until their longer side has this many pixels."""
    pixel_range: Bounds | Literal["each"] | None = None
    """The values, `[low, high]`, that become black and white in images of more than 8 bits. The
    default is measured on the training images. `each` scales every image by itself."""

    @field_validator("pixel_range")
    @classmethod
    def _is_a_range(cls, given: Any) -> Any:
        if isinstance(given, tuple) and (len(given) != 2 or given[0] >= given[1]):
            raise ValueError("Give a low and a higher value, as in [0, 4095].")
        return given

    @property
    def streamed(self) -> bool:
        """Whether the descriptors are so many that computing them again beats storing them."""
        return False

    def pixels(self, record: Record, colour: bool = False) -> np.ndarray:
        """The image at the size at which it is described, and to which `x` and `y` refer."""
        from pictolex.data.read import read_image

        source = record["image"]
        read = source.read if isinstance(source, Picture) else partial(read_image, source)
        pixel_range: Any = None if self.pixel_range == "each" else self.pixel_range
        image = read(max_side=self.max_side, colour=colour, pixel_range=pixel_range)
        return rescale(image, max(1, min(self.min_side, self.max_side) / max(image.shape[:2])))

    def shapes(
        self, record: Record, regions: np.ndarray, window: float | None = None
    ) -> np.ndarray:
        """(n, 2, 2) maps from the unit circle to some regions, or to the windows round them."""
        return (
            np.tile(np.eye(2) * window / 2, (len(regions), 1, 1))
            if window
            else record["shapes"][regions]
        )

    def tally(self, given: Record) -> dict[str, int]:
        return {"regions": len(given["x"])}


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    """The image `scale` times as wide and high."""
    if scale == 1:
        return image
    import cv2

    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def columns_of(image: np.ndarray, xy: np.ndarray, descriptors: np.ndarray) -> Record:
    """The columns that every feature stage gives."""
    x, y = np.ascontiguousarray(xy.T)
    height, width = image.shape[:2]
    return {"x": x, "y": y, "width": width, "height": height, "descriptors": descriptors}


def columns_of_regions(image: np.ndarray, found: "Regions") -> Record:
    """The columns of a detector's regions."""
    columns = columns_of(image, found.xy, found.descriptors)
    return columns | {"shapes": found.shapes, "responses": found.responses}
