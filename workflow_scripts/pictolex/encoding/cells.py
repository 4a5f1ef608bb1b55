"""What an inspector looks at: each patch, what each cell of a grid holds, and the word counts."""

from typing import Literal

import numpy as np
from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.records import Block, Fitted, Record, Transform
from pictolex.core.stage import Encoding, Upstream, Wiring, masks
from pictolex.features.extractor import grid_shape
from pictolex.vocabulary.words import from_bytes


class Cells(Encoding):
    """The patches in their places, the mean descriptor and words of each cell, and word counts."""

    kind: Literal["cells"] = "cells"
    side: int = Field(default=10, ge=1, le=24)
    """The grid has about this number squared of cells, in the image's shape."""
    components: int = Field(default=128, ge=0, le=256)
    """How many principal components of the descriptors a cell holds, besides its words."""
    patches: bool = True
    """Keep the patches themselves, so that each can be compared with good ones."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require(
            {"grids", "pca", "kmeans"} <= upstream
            and not masks(upstream)
            and not {"turns", "mirror"} & upstream,
            "The cells encoding needs features.kind network, dense or colour, a pca.size, and "
            "vocabulary.kind kmeans. It works without filters, mirror and rotate.",
        )
        blocks = (Block("patches", "grid"), Block("cells", "grid"), Block("counts", "floats"))
        return Wiring(
            rule="encoding",
            needs=("descriptors", "grids"),
            tables=("pca", "vocabulary"),
            blocks=blocks[not self.patches :],
        )

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.algorithms.cells import SoftWords, resample

        vocabulary = fitted["vocabulary"]
        soft_words = SoftWords(
            from_bytes(vocabulary.columns["centre"], vocabulary.notes["byte_scale"])
        )
        # Half whitening, scaled so that descriptors and words vary about equally.
        variances = np.maximum(fitted["pca"].columns["variance"][: self.components], 1e-12)
        deviations = np.sqrt(variances ** (1 - fitted["pca"].notes["whiten"]))
        scales = (1 / np.sqrt(deviations * deviations.sum())).astype(np.float32)

        def transform(record: Record) -> Record:
            rows, columns = record["grids"][0, :2]  # Of several scales or views, the first.
            found = record["descriptors"][: rows * columns]
            patches = np.zeros((max(rows, 1), max(columns, 1), found.shape[1]), np.float32)
            patches.reshape(-1, found.shape[1])[: len(found)] = found
            words, shape = (
                soft_words(patches),
                grid_shape(len(patches), patches.shape[1], self.side),
            )
            means = resample(patches[..., : len(scales)], shape) * scales
            cells = np.concatenate([means, np.sqrt(resample(words, shape))], axis=2)
            return {
                **(_grid_columns("patches", patches) if self.patches else {}),
                **_grid_columns("cells", cells),
                "counts": words.mean((0, 1)),
            }

        return transform


def grid_of(record: Record, name: str) -> np.ndarray:
    """A block of the form `grid`, as (rows, columns, channels) floats."""
    values = record[name] * np.float32(record[f"{name}_step"])
    return values.reshape(*record[f"{name}_shape"], -1)


def _grid_columns(name: str, grid: np.ndarray) -> Record:
    from pictolex.encoding.algorithms.normalise import quantise

    columns = (*quantise(grid.ravel()), np.array(grid.shape[:2], np.int32))
    return dict(zip(Block(name, "grid").columns, columns, strict=True))
