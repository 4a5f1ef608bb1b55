"""Words in reading order."""

from typing import Literal

import numpy as np

from pictolex.stages.base import (
    Block,
    Fitted,
    Record,
    Stage,
    Table,
    Training,
    Transform,
    Upstream,
    Wiring,
    kept,
    masks,
    require,
)

_TURNS = {"two": (0, 90), "ten": range(0, 91, 10)}


class Sentences(Stage):
    """One sentence of an image's words for each axis that it is read along."""

    kind: Literal["sentences"] = "sentences"
    axis: Literal["x", "pca", "two", "ten", "random", "auto", "grid"] = "x"
    """`x`; `pca`, the regions' main axis; `two`, that and its normal; `ten`, 0° to 90° off it;
    `random`, one for all images; `auto`, the main axis of the object-like words; `grid`, every
    row and every column of a dense grid."""
    direction: Literal["right", "skewness"] = "right"
    """Which way `pca`, `two` and `ten` read: toward +x, or toward the longer tail."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require("mirror" not in upstream, "Sentences have no mirrored form. Set mirror to false.")
        words = ("words", *masks(upstream))
        if self.axis == "grid":
            require("grids" in upstream, "encoding.axis grid needs features.kind dense or colour.")
            blocks = (Block("rows", "sentences"), Block("columns", "sentences"))
            return Wiring(rule="sentences", needs=(*words, "grids"), blocks=blocks)
        learns = self.axis in ("random", "auto")
        return Wiring(
            rule="sentences",
            needs=(*words, "x", "y"),
            tables=("axis",) * learns,
            fit_rule="axis" * learns,
            fit_needs=(*words, "x", "y") * (self.axis == "auto"),
            fit_tables=("vocabulary",) * (self.axis == "auto"),
            blocks=(Block("sentences", "sentences"),),
        )

    def fit(self, training: Training) -> Table:
        if self.axis == "random":
            return Table({"angle": training.rng().uniform(0, np.pi, 1)})
        from pictolex.encoding.axis import learn_axis

        rows = training.balanced_rows(10_000)
        images = [_placed_words(record) for record in training.records(rows)]
        size = training.fitted["vocabulary"].notes["size"]
        return Table(learn_axis(images, training.labels[rows], size))

    def angles(self, words: np.ndarray, xy: np.ndarray, fitted: Fitted) -> list[float]:
        """The axes along which one image is read."""
        from pictolex.encoding.sentences import principal_angle

        if self.axis in ("x", "grid"):
            return [0.0] if self.axis == "x" else [0.0, np.pi / 2]
        if self.axis == "random":
            return list(fitted["axis"].columns["angle"])
        if self.axis == "auto":
            return [principal_angle(xy, True, fitted["axis"].columns["weight"][words])]
        main = principal_angle(xy, self.direction == "skewness")
        return [main + np.radians(turn) for turn in _TURNS.get(self.axis, (0,))]

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.encoding.sentences import grid_lines, order_along

        def along_axes(record: Record) -> Record:
            words, xy = _placed_words(record)
            angles = self.angles(words, xy, fitted)
            return {"sentences": [words[order_along(xy, angle)] for angle in angles]}

        def along_grid(record: Record) -> Record:
            keep, columns = kept(record), {}
            for name in ("rows", "columns"):
                lines = grid_lines(record["grids"], down=name == "columns")
                if isinstance(keep, np.ndarray):
                    lines = [line[keep[line]] for line in lines]
                columns[name] = [record["words"][line] for line in lines]
            return columns

        return along_grid if self.axis == "grid" else along_axes


def _placed_words(record: Record) -> tuple[np.ndarray, np.ndarray]:
    regions = kept(record)
    xy = np.column_stack([record["x"], record["y"]]).astype(np.float64)
    return record["words"][regions], xy[regions]
