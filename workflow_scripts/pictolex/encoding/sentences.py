"""Words in reading order."""

from itertools import chain
from typing import Literal

import numpy as np

from pictolex.core.errors import require
from pictolex.core.records import Block, Fitted, Record, Table, Transform, kept, sum_by_bin
from pictolex.core.stage import Attribute, Encoding, FactorsByName, Upstream, Wiring, masks, turns
from pictolex.core.training import Training

_TURNS = {"two": (0, 90), "ten": range(0, 91, 10)}


class Sentences(Encoding):
    """One sentence of an image's words for each axis that it is read along."""

    kind: Literal["sentences"] = "sentences"
    axis: Literal["x", "pca", "two", "ten", "random", "grid"] = "x"
    """`x`; `pca`, the regions' main axis; `two`, that and its normal; `ten`, 0° to 90° off it;
    `random`, one for all images; `grid`, every row and every column of a dense grid."""
    direction: Literal["right", "skewness"] = "right"
    """Which way `pca`, `two` and `ten` read: toward +x, or toward the longer tail."""

    def wiring(self, upstream: Upstream) -> Wiring:
        require("mirror" not in upstream, "Sentences have no mirrored form. Set mirror to false.")
        words = ("words", *turns(upstream), *masks(upstream))
        if self.axis == "grid":
            require("grids" in upstream, "encoding.axis grid needs features.kind dense or colour.")
            blocks = (Block("rows", "sentences"), Block("columns", "sentences"))
            return Wiring(rule="sentences", needs=(*words, "grids"), blocks=blocks)
        drawn = self.axis == "random"
        return Wiring(
            rule="sentences",
            needs=(*words, "x", "y"),
            tables=("axis",) * drawn,
            fit_rule="axis" * drawn,
            blocks=(Block("sentences", "sentences"),),
        )

    def fit(self, training: Training) -> Table:
        return Table({"angle": training.rng().uniform(0, np.pi, 1)})

    def angles(self, xy: np.ndarray, fitted: Fitted) -> list[float]:
        """The axes along which regions with these centres are read."""
        from pictolex.encoding.algorithms.axes import principal_angle

        if self.axis == "x":
            return [0.0]
        if self.axis == "random":
            return list(fitted["axis"].columns["angle"])
        main = principal_angle(xy, self.direction == "skewness")
        return [main + np.radians(turn) for turn in _TURNS.get(self.axis, (0,))]

    def reading_order(self, record: Record, fitted: Fitted) -> dict[str, list[np.ndarray]]:
        """For each block, the regions of each sentence. No sentence spans two views."""
        from pictolex.encoding.algorithms.axes import grid_lines, order_along

        keep = kept(record)
        if self.axis != "grid":
            xy = np.column_stack([record["x"], record["y"]]).astype(np.float64)
            sentences = [
                view[order_along(xy[view], angle)]
                for view in _views(record)
                for angle in self.angles(xy[view], fitted)
            ]
            return {"sentences": sentences}
        blocks = {
            name: grid_lines(record["grids"], name == "columns", in_step="turns" in record)
            for name in ("rows", "columns")
        }
        if isinstance(keep, slice):
            return blocks
        return {name: [line[keep[line]] for line in lines] for name, lines in blocks.items()}

    def prepare(self, fitted: Fitted) -> Transform:
        return lambda record: {
            name: [record["words"][line] for line in lines]
            for name, lines in self.reading_order(record, fitted).items()
        }

    def attribution(self, fitted: Fitted) -> Attribute:
        def attribute(record: Record, factors: FactorsByName, bins: np.ndarray) -> np.ndarray:
            blocks = self.reading_order(record, fitted)
            regions = np.concatenate([np.empty(0, int), *chain.from_iterable(blocks.values())])
            shares = np.hstack([own for name in blocks if (own := factors(name)) is not None])
            return sum_by_bin(shares.T, bins, regions)

        return attribute


def _views(record: Record) -> list[np.ndarray]:
    """The kept regions of each view."""
    regions = np.arange(len(record["words"]))[kept(record)]
    if "turns" not in record:
        return [regions]
    return [regions[record["turns"][regions] == turns] for turns in range(4)]
