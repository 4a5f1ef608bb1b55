"""One vector for each image, from a table of the user's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np

from pictolex.core.errors import InputError, format_list
from pictolex.core.records import Fitted, Record, Table
from pictolex.core.settings import Names
from pictolex.core.stage import Asset, Stage, Upstream, Whereabouts, Wiring
from pictolex.data.hashes import hash_file
from pictolex.features.extractor import Extract, Extractor, Picture


class File(Extractor):
    """Embeddings or measurements from a table with a `path` column. There are no regions."""

    has_regions: ClassVar = False

    kind: Literal["file"] = "file"
    path: str
    """The table. Its paths are relative to the images' folder, to itself or to the working one."""
    columns: Names = ()
    """The columns to use. The default is all that hold numbers or lists of numbers, but a label."""
    sha256: str | None = None
    """Filled in by a run: the digest of the file."""

    def completed(self, others: Sequence[Extractor], base: Path) -> Self:
        if not (file := base / Path(self.path).expanduser()).is_file():
            raise InputError(f"There is no file of features at {file}. Correct features.path.")
        return self.model_copy(update={"sha256": hash_file(file)})

    def stages(self) -> tuple[Stage, ...]:
        return Vectors(path=self.path, columns=self.columns, sha256=self.sha256), self

    def wiring(self, upstream: Upstream) -> Wiring:
        return Wiring(rule="features", needs=("image",), gives=("embedding",), tables=("vectors",))

    def extractor(self, fitted: Fitted) -> Extract:
        columns = fitted["vectors"].columns
        rows, vectors = (
            {image: row for row, image in enumerate(columns["sha256"])},
            columns["vector"],
        )

        def extract(picture: Picture) -> Record:
            if picture.is_trial:
                return {"embedding": np.zeros(vectors.shape[1], np.float32)}
            row = rows.get(picture.sha256)
            if row is not None and np.isfinite(vectors[row]).all():
                return {"embedding": vectors[row]}
            picture.read(max_side=16)  # An unreadable image needs no row, and raises its own error.
            problem = "has no row" if row is None else "has an empty or infinite value"
            raise InputError(
                f"{picture.name} {problem} in {self.path}. Give each image file a full row. For "
                "new images, give `predict` their table with --features."
            )

        return extract

    def tally(self, given: Record) -> dict[str, int]:
        return {}


class Vectors(Asset):
    """The table's rows by the hashes of their images, so that a renamed file keeps its own."""

    rule: ClassVar = "vectors"
    depends_on_images: ClassVar = True

    path: str
    columns: tuple[str, ...]
    sha256: str | None = None

    def load(self, where: Whereabouts) -> Table:
        from pictolex.data.vectors import read_vectors

        file = Path(where.base) / Path(self.path).expanduser()
        paths, vectors, columns = read_vectors(file, self.columns)
        if self.sha256 not in (None, hash_file(file)):
            raise InputError(f"{file} changed during the run. Run the same command again.")
        folder = _folder_of(paths, [Path(where.images), file.parent, Path(where.base)], file)
        rows: dict[str, int] = {}
        first: dict[Path, int] = {}
        for row, image in enumerate(folder / path for path in paths):
            if not np.array_equal(
                vectors[first.setdefault(image, row)], vectors[row], equal_nan=True
            ):
                raise InputError(f"{file} has different rows for {paths[row]}. Keep one.")
            if image.is_file():
                rows.setdefault(hash_file(image), row)
        found: dict[str, Any] = {"sha256": list(rows), "vector": vectors[list(rows.values())]}
        said = f"Features of {self.path}: {format_list(columns)}."
        return Table(found, {"columns": columns, "said": said})


def _folder_of(paths: Sequence[str], candidates: Sequence[Path], file: Path) -> Path:
    """The folder in which most of the table's paths lead to a file."""
    sample = paths[:: len(paths) // 200 + 1]
    counts = [sum((folder / path).is_file() for path in sample) for folder in candidates]
    if not any(counts):
        raise InputError(
            f"The paths in {file}, such as {paths[0]}, lead to no image. Make them relative to "
            "that file, or absolute."
        )
    return candidates[counts.index(max(counts))]
