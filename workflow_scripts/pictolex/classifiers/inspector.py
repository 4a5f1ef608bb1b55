"""The classifier of the anomaly task, which learns from good images alone."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.folds import rank_in_class
from pictolex.core.records import Block, Fitted, Record, Table
from pictolex.core.settings import Listed
from pictolex.core.stage import Classifier, Mapper, Scorer, Trained
from pictolex.core.training import Training

if TYPE_CHECKING:
    from pictolex.classifiers.inspection.detector import Finding

Check = Literal["patches", "layout", "counts"]
_MOST_FITTED, _MOST_BYTES = 600, 400_000_000


class Inspector(Classifier):
    """How unusual an image's patches, their layout and their counts are, as one score."""

    is_one_class: ClassVar = True

    kind: Literal["inspector"] = "inspector"
    checks: Annotated[tuple[Check, ...], Listed] = Field(
        default=("patches", "layout", "counts"), min_length=1
    )
    """What is compared with the good images. Leave one out only to see what it adds."""
    memory: int = Field(default=20_000, ge=100, le=1_000_000)
    """How many good patches are remembered."""

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        names = {block.name for block in blocks}
        require(
            all(f"{block.branch}cells" in names for block in blocks),
            "The inspector needs encoding.kind to be cells in every branch.",
        )
        require(bool(self._checks(blocks)), "No branch keeps its patches. Set encoding.patches.")
        return ()

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        from pictolex.classifiers.inspection.detector import Fitter, Reader
        from pictolex.classifiers.inspection.hidden import hidden_faults, without_far_out

        rows = _fitted_rows(training, blocks)
        records, groups = list(training.records(rows)), training.groups[rows]
        require(
            len(set(groups)) > 1,
            "All the good images are in one group, so none can be held out to set a threshold. "
            "Add other groups, or if they are separate items, set `near_copies: false`.",
        )
        read = Reader.suiting(records, blocks)
        fitter = Fitter(self._checks(blocks), read, records, groups, self.memory, training.rng())
        kept = np.delete(np.arange(len(rows)), hidden := hidden_faults(fitter))
        table, peaks = fitter(kept)

        # Images beyond those fitted on make the threshold more exact.
        others = np.flatnonzero(~np.isin(training.groups, groups))
        further = self._scores_of(table, blocks, training, others)
        usual = without_far_out(further)
        scores = np.concatenate([fitter.joint(peaks)(peaks), further[usual]])
        held_out = training.held_out(np.concatenate([rows[kept], others[usual]]), scores[:, None])
        if left_out := len(hidden) + len(others) - len(usual):
            table.notes["said"] = _left_out(left_out, len(rows) + len(others))
        weights = {block.name: 1.0 for block in blocks if block.form != "grid"}
        return Trained(table.columns, table.notes | {"block_weights": weights}, held_out)

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        find = self.finder(fitted, blocks)
        return lambda records: np.array([[find(record).score] for record in records])

    def finder(self, fitted: Fitted, blocks: Sequence[Block]) -> Callable[[Record], "Finding"]:
        """The function that gives an image's score with its reasons and its map."""
        from pictolex.classifiers.inspection.detector import Detector

        return Detector(fitted["training"], blocks)

    def mapper(self, fitted: Fitted, blocks: Sequence[Block]) -> Mapper:
        from pictolex.encoding.algorithms.cells import resample

        find = self.finder(fitted, blocks)
        return lambda record, shape: resample(find(record).map, shape)[None]

    def _checks(self, blocks: Sequence[Block]) -> list[str]:
        """Patches come first, since the first check is always trusted."""
        patches = [own.name for own in blocks if own.name == f"{own.branch}patches"]
        others = [name for name in ("layout", "counts") if name in self.checks]
        return patches * ("patches" in self.checks) + others

    def _scores_of(
        self, table: Table, blocks: Sequence[Block], training: Training, rows: np.ndarray
    ) -> np.ndarray:
        from pictolex.compute.threads import in_parallel

        find = self.finder({"training": table}, blocks)
        return np.array([own.score for own in in_parallel(find, training.records(rows))])


def _fitted_rows(training: Training, blocks: Sequence[Block]) -> np.ndarray:
    """As many images as memory allows, from all the groups in turn."""
    first = next(training.records(slice(1)))
    room = _MOST_BYTES // sum(first[block.name].nbytes for block in blocks)
    turns = rank_in_class(np.unique(training.groups, return_inverse=True)[1])
    return np.sort(np.argsort(turns, kind="stable")[: int(np.clip(room, 20, _MOST_FITTED))])


def _left_out(count: int, total: int) -> str:
    return (
        f"Good training images left out, as far from all the others: {count:,}. They may be "
        f"faulty. If they are good, expect a further {count / total:.1%} of false alarms. "
        "To find them, run `pictolex predict` on the training images."
    )
