"""What every detector returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Regions:
    """Elliptical regions of one image. The top-left pixel's centre is (0, 0), and y points down."""

    xy: np.ndarray
    """(n, 2) float32 centres, x then y, in pixels."""
    shapes: np.ndarray
    """(n, 2, 2) float32 maps from the unit circle to each region."""
    descriptors: np.ndarray
    """(n, d), one row a region. SIFT's are 128 uint8."""
    responses: np.ndarray
    """(n,) float32 strengths: the detector's response, or the contrast of a dense patch."""

    def __len__(self) -> int:
        return len(self.xy)


def require_grey(image: np.ndarray) -> np.ndarray:
    """The image as contiguous 2-D uint8, or an error that says how to get one."""
    image = np.asarray(image)
    if image.ndim != 2 or image.dtype != np.uint8:
        raise ValueError(
            f"Expected a 2-D uint8 image, not {image.dtype} of shape {image.shape}. "
            "pictolex.read_image(path) returns one."
        )
    return np.ascontiguousarray(image)
