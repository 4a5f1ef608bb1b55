"""The contract of an extractor: from an image to its regions and their descriptors."""

import hashlib
from collections.abc import Callable, Sequence
from copy import copy
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from pictolex.core.records import PLACES, Fitted, Record, Transform
from pictolex.core.settings import Listed
from pictolex.core.stage import Stage, Upstream, Wiring
from pictolex.data.bands import check_bands
from pictolex.data.hashes import hash_file

COLUMNS = (*PLACES, "descriptors")
_TURNED_BACK = np.array([np.linalg.matrix_power([[0, -1], [1, 0]], turns) for turns in range(4)])
Bounds = Annotated[tuple[float, ...], Listed]


class Picture:
    """An image as extractors get it: a path, a file's bytes or an array.

    Branches share one picture, so that it is decoded once for each size, and described once by
    each extractor.
    """

    def __init__(self, source: Any, name: str = "", is_trial: bool = False) -> None:
        from pictolex.data.read import read_image

        self.read, self._source = cache(partial(read_image, source)), source
        self.name = name or (
            str(source) if isinstance(source, str | PathLike) else "an image array"
        )
        self.is_trial = is_trial
        """Whether it is only there to try a model out, so that no table has a row for it."""
        self.described: dict[Extractor, Record] = {}

    def turned(self, turns: int) -> "Picture":
        """The same picture after some quarter turns, anticlockwise."""
        view = copy(self)
        view.read = cache(lambda **how: np.ascontiguousarray(np.rot90(self.read(**how), turns)))
        return view

    @classmethod
    def trial(cls) -> "Picture":
        """A small picture of noise."""
        pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
        return cls(pixels, is_trial=True)

    @property
    def sha256(self) -> str:
        """The hash of its file, or "" if it has none that can be opened."""
        if isinstance(self._source, bytes):
            return hashlib.sha256(self._source).hexdigest()
        is_file = isinstance(self._source, str | PathLike) and Path(self._source).is_file()
        return hash_file(self._source) if is_file else ""


Extract = Callable[[Picture], Record]


class Extractor(Stage):
    """The first stage of a chain. A kind of extractor needs only `extract`."""

    extra_columns: ClassVar[tuple[str, ...]] = ()
    """What `extract` gives besides `COLUMNS`."""
    mirror_module: ClassVar[str] = ""
    """If a left-right flip only reorders a descriptor, the module whose `mirror_order` says how."""
    has_regions: ClassVar[bool] = True
    """If not, it gives only `embedding`."""
    runs_user_code: ClassVar[bool] = False

    kind: str
    max_side: int = Field(default=640, ge=16, le=8192)
    """Larger images are shrunk, while decoding, until their longer side has this many pixels."""
    min_side: int = Field(default=128, ge=0, le=8192)
    """Smaller images are enlarged until their longer side has this many pixels."""
    pixel_range: Bounds | Literal["each"] | None = None
    """The values, `[low, high]`, that become black and white in images of more than 8 bits. The
    default is measured on the training images. `each` scales every image by itself."""
    bands: Annotated[tuple[int, ...], Listed] = ()
    """One band of a TIFF that has several, or three as red, green and blue, numbered from 1."""
    views: Literal[1, 4] = 1
    """Filled in by `rotate`: how many quarter turns of the image are described."""

    @field_validator("bands")
    @classmethod
    def _are_bands(cls, given: tuple[int, ...]) -> tuple[int, ...]:
        check_bands(given)
        return given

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

    def extract(self, picture: Picture) -> Record:
        """One image's columns: see `columns_of`. Descriptors are uint8 or float32."""
        raise NotImplementedError

    def extractor(self, fitted: Fitted) -> Extract:
        """The function that extracts. Override it in place of `extract` to use an asset's table."""
        return self.extract

    def completed(self, others: Sequence["Extractor"], base: Path) -> Self:
        """These settings with the digests of the files that they name, relative to `base`.

        `others` are the study's extractors, with which this one may share its work.
        """
        return self

    def stages(self) -> tuple[Stage, ...]:
        """The stages that it stands for: itself, after any assets."""
        return (self,)

    def wiring(self, upstream: Upstream) -> Wiring:
        gives = (*COLUMNS, *self.extra_columns, *("turns",) * (self.views > 1))
        return Wiring(rule="features", needs=("image",), gives=gives)

    def prepare(self, fitted: Fitted) -> Transform:
        extract = self.extractor(fitted)

        def describe(picture: Picture) -> Record:
            if self.views == 1:
                return extract(picture)
            return _pooled([extract(picture.turned(turns)) for turns in range(self.views)])

        def transform(record: Record) -> Record:
            if self not in (picture := record["image"]).described:
                picture.described[self] = describe(picture)
            return picture.described[self]

        return transform

    def pixels(self, picture: Picture, colour: bool = False) -> np.ndarray:
        """The image at the size at which it is described."""
        pixel_range: Any = None if self.pixel_range == "each" else self.pixel_range
        image = picture.read(
            max_side=self.max_side, colour=colour, pixel_range=pixel_range, bands=self.bands
        )
        return rescale(image, max(1, min(self.min_side, self.max_side) / max(image.shape[:2])))

    def shapes(
        self, record: Record, regions: np.ndarray, window: float | None = None
    ) -> np.ndarray:
        """(n, 2, 2) maps from the unit circle to some regions, or to the windows round them."""
        if "shapes" in record and not window:
            return record["shapes"][regions]
        # Regions with no shape of their own are taken to tile the image.
        area = record["width"] * record["height"] * self.views
        side = window or np.sqrt(area / max(len(record["x"]), 1))
        return np.tile(np.eye(2) * side / 2, (len(regions), 1, 1))

    def outlines(
        self, record: Record, regions: np.ndarray, size: Sequence[int], window: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some regions' (n, 2) centres and (n, 2, 2) shapes in an upright image of `size`."""
        own_size = np.array([record["width"], record["height"]])
        turns = record["turns"][regions] if "turns" in record else np.zeros(len(regions), int)
        middles = np.where(turns[:, None] % 2, own_size[::-1], own_size) / 2
        offsets = np.column_stack([record["x"], record["y"]])[regions] + 0.5 - middles
        back = np.divide(size, own_size)[:, None] * _TURNED_BACK[turns]
        centres = (back @ offsets[..., None])[..., 0] + np.divide(size, 2) - 0.5
        return centres, back @ self.shapes(record, regions, window)

    def tally(self, given: Record) -> dict[str, int]:
        return {"regions": len(given["x"])}


def _pooled(views: Sequence[Record]) -> Record:
    """The regions of all an image's views. A quarter turn of the image only reorders them."""
    pooled = {name: views[0][name] for name in ("width", "height")}
    for name in (name for name in views[0] if name not in pooled):
        parts = [view[name] for view in views]
        pooled[name] = np.mean(parts, axis=0) if name == "embedding" else np.concatenate(parts)
    counts = [len(view["x"]) for view in views]
    return pooled | {"turns": np.repeat(np.arange(len(views), dtype=np.int16), counts)}


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    """The image `scale` times as wide and high."""
    if scale == 1:
        return image
    import cv2

    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def columns_of(image: np.ndarray, xy: np.ndarray, descriptors: np.ndarray) -> Record:
    """`COLUMNS`, from the image as it was described, and its regions' (n, 2) centres in it."""
    x, y = np.ascontiguousarray(xy.T, np.float32)
    height, width = image.shape[:2]
    return {"x": x, "y": y, "width": width, "height": height, "descriptors": descriptors}
