"""Descriptors from a Python function of the user's."""

import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from pictolex.core.errors import InputError
from pictolex.core.provenance import digest
from pictolex.core.records import Fitted, Record, Table
from pictolex.core.stage import Asset, Stage, Upstream, Whereabouts, Wiring
from pictolex.data.limits import UnreadableImage
from pictolex.features.extractor import Extract, Extractor, Picture, columns_of
from pictolex.features.user_code import gather_sources, import_sources

_lock = threading.Lock()  # The user's code need not be safe for threads.


class Function(Extractor):
    """Regions from a function of yours, from an RGB uint8 array to `(xy, descriptors)`."""

    runs_user_code: ClassVar = True

    kind: Literal["function"] = "function"
    min_side: int = Field(default=0, ge=0, le=8192)
    function: str = Field(pattern=r"^.+\.py:\w+$")
    """The file and the function, as in `mine.py:describe`."""
    sha256: str | None = None
    """Filled in by a run: the digest of the file, and of the files beside it that it imports."""

    def completed(self, others: Sequence[Extractor], base: Path) -> Self:
        return self.model_copy(update={"sha256": digest(self.sources(base))})

    def sources(self, base: Path) -> dict[str, str]:
        """The function's module and its neighbours, by name."""
        return gather_sources(base / Path(self.function.rpartition(":")[0]).expanduser())

    def stages(self) -> tuple[Stage, ...]:
        return Code(extractor=self), self

    def wiring(self, upstream: Upstream) -> Wiring:
        return replace(super().wiring(upstream), tables=("function",))

    def extractor(self, fitted: Fitted) -> Extract:
        table = fitted["function"]
        describe = self.imported(
            dict(zip(table.columns["module"], table.columns["source"], strict=True))
        )
        width, dtype = table.notes["width"], table.notes["dtype"]

        def extract(picture: Picture) -> Record:
            image = self.pixels(picture, colour=True)
            xy, descriptors = np.empty((2, 0))
            if not picture.is_trial:
                xy, descriptors = self.call(describe, image, picture)
            if len(xy) and (descriptors.shape[1], descriptors.dtype) != (width, dtype):
                raise InputError(
                    f"{self.function} gives descriptors of {descriptors.shape[1]} "
                    f"{descriptors.dtype} for {picture.name}, but of {width} {dtype} for others. "
                    "Make them all alike."
                )
            rows = np.asarray(descriptors, dtype).reshape(-1, width)
            return columns_of(image, np.reshape(xy, (-1, 2)), rows)

        return extract

    def imported(self, sources: dict[str, str]) -> Callable[..., Any]:
        """The function itself."""
        file, _, name = self.function.rpartition(":")
        try:
            module = import_sources(sources, Path(file).stem)
        except Exception as error:
            raise InputError(f"Importing {file} failed. Mend it:\n{_last_lines(error)}") from None
        if not callable(function := getattr(module, name, None)):
            raise InputError(f"{file} has no function {name!r}. Correct features.function.")
        return function

    def call(
        self, function: Callable[..., Any], image: np.ndarray, picture: Picture
    ) -> tuple[Any, Any]:
        """The function's result for one image, once it is known to be sound."""
        try:
            with _lock:
                result = function(image.copy())
        except Exception as error:
            problem = f"{self.function} failed on {picture.name}. Mend it:\n{_last_lines(error)}"
            raise InputError(problem) from None
        try:
            xy, descriptors = map(np.asarray, result if isinstance(result, tuple | list) else ())
            xy = xy.astype(np.float32)
            descriptors = (
                descriptors if descriptors.dtype == np.uint8 else descriptors.astype(np.float32)
            )
        except (TypeError, ValueError):
            problem = f"a {type(result).__name__} that is not two arrays of numbers"
        else:
            if not (problem := _fault(xy, descriptors, image.shape)):
                return xy, descriptors
        raise InputError(
            f"For {picture.name}, {self.function} returns {problem}. Return (xy, descriptors): n x "
            "2 places in pixels, x first, and n x d finite numbers."
        )


class Code(Asset):
    """The function's source, which a saved model carries, and the form of its descriptors."""

    rule: ClassVar = "function"

    extractor: Function

    def load(self, where: Whereabouts) -> Table:
        own = self.extractor
        if digest(sources := own.sources(Path(where.base))) != own.sha256:
            raise InputError(f"{own.function} changed during the run. Run the same command again.")
        function = own.imported(sources)
        for picture in map(Picture, where.examples):
            try:
                _, descriptors = own.call(function, own.pixels(picture, colour=True), picture)
            except UnreadableImage:
                continue
            if len(descriptors):
                columns = {"module": list(sources), "source": list(sources.values())}
                return Table(
                    columns, {"width": descriptors.shape[1], "dtype": descriptors.dtype.name}
                )
        raise InputError(f"{own.function} finds no regions in the images. Make it less strict.")


def _fault(xy: np.ndarray, descriptors: np.ndarray, shape: tuple[int, ...]) -> str:
    if xy.size == descriptors.size == 0 and xy.ndim and descriptors.ndim:
        return ""
    if descriptors.ndim != 2 or xy.shape != (len(descriptors), 2) or not descriptors.size:
        return f"the shapes {xy.shape} and {descriptors.shape}"
    if not (np.isfinite(xy).all() and np.isfinite(descriptors).all()):
        return "NaN or infinity"
    if (xy < -1).any() or (xy > shape[1::-1]).any():
        return f"places outside its {shape[1]} x {shape[0]} pixels"
    return ""


def _last_lines(error: Exception) -> str:
    """The part of a traceback that lies in the user's code."""
    return "".join(traceback.format_exception(error, limit=-2)[1:]).rstrip()
