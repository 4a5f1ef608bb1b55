"""Thumbnails and patches, inlined into the page."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from pictolex.features.extractor import Picture

THUMBNAIL_SIDE, PATCH_SIDE = 144, 40


def data_url(picture: Image.Image) -> str:
    """A picture as the `src` of an `img`."""
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def thumbnail(picture: Picture) -> str:
    """A small copy of an image."""
    return data_url(Image.fromarray(picture.read(max_side=THUMBNAIL_SIDE, colour=True)))


def patch(image: Image.Image, centre: Sequence[float], shape: np.ndarray) -> Image.Image:
    """The square round a region, warped so that the region is a circle."""
    warp = shape * 2 / PATCH_SIDE
    origin = np.add(centre, 0.5) - shape.sum(1)
    matrix = np.column_stack([warp, origin]).ravel().tolist()
    return image.transform(
        (PATCH_SIDE,) * 2,
        Image.Transform.AFFINE,
        matrix,
        Image.Resampling.BILINEAR,
        fillcolor="#cccccc",
    )


def strip(examples: Sequence[Sequence[Image.Image]]) -> str:
    """`side_by_side`, for a page."""
    return data_url(side_by_side(examples))


def side_by_side(examples: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Examples side by side with a gap between them. One example's patches touch."""
    pitch = PATCH_SIDE * len(examples[0]) + 4
    picture = Image.new("RGB", (pitch * len(examples) - 4, PATCH_SIDE), "#cccccc")
    for number, patches in enumerate(examples):
        for place, own in enumerate(patches):
            picture.paste(own, (number * pitch + place * PATCH_SIDE, 0))
    return picture
