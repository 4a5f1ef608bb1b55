"""Kernel machines: the SVM, and kernel ridge regression."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.classifiers.correction import Correction, corrected, corrected_factors
from pictolex.core.errors import require, suggest
from pictolex.core.folds import validation_rows
from pictolex.core.records import Block, Fitted, Record, Table
from pictolex.core.stage import Classifier, Factors, Scorer, Trained
from pictolex.core.task import HeldOut
from pictolex.core.training import Training

if TYPE_CHECKING:
    from pictolex.classifiers.machines.machine import Blocks, Machine
    from pictolex.classifiers.machines.solvers import Solver

MOST_AT_ONCE = 5000
_MOST_BYTES = 2 * 10**9
_CHOOSING, _BATCH, _READ_AHEAD = 3000, 1000, 64
_PASSES, _LATE_PASSES = 5, 2
_GRID = {"layout": (0, 0.1, 0.3, 1, 3, 10), "asymmetry": (0, 0.1, 0.3, 1)}
_BRANCH_WEIGHTS = (0, 0.1, 0.25, 0.5, 1, 2, 4)


class KernelMachine(Classifier):
    """One machine for each class against the rest."""

    costs: ClassVar[tuple[float, ...]]

    kernel: Literal["intersection", "chi2", "linear"] = "linear"
    """`intersection` and `chi2` need histograms that sum to 1. Other blocks stay linear."""
    C: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    """The cost of a mistake. `auto` cross-validates on the training images."""
    balanced: bool = True
    """Make every class count alike, however few images it has."""
    weights: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Weights for `layout`, `asymmetry`, `pouches` or a branch. The rest are cross-validated."""

    def solver(self) -> "Solver":
        """What minimises this machine's loss."""
        raise NotImplementedError

    def tables(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        forms, tags = {b.form for b in blocks}, {tag for b in blocks for tag in b.tags}
        require(
            "sentences" not in forms,
            "Sentences are not vectors. Set classifier.kind to ngram, or choose another encoding.",
        )
        require(
            self.kernel == "linear" or (blocks[0].form == "floats" and "sparse" not in forms),
            f"The {self.kernel} kernel needs histograms that sum to 1. Set classifier.kernel to "
            "linear, or encoding to {kind: histogram, normalise: sum}.",
        )
        for tag in self.weights.keys() - tags:
            hint = suggest(tag, sorted(tags)) if tags else "This method has nothing to weigh."
            require(False, f"classifier.weights has no {tag!r}. {hint}")
        return ()

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        from pictolex.classifiers.machines import machine as machines
        from pictolex.classifiers.machines.selection import cross_validate
        from pictolex.compute.threads import batches, read_ahead

        first = next(training.records(slice(1)))
        room = max(_MOST_BYTES // (1 + sum(first[block.name].nbytes for block in blocks)), 100)
        at_once = len(training) <= min(MOST_AT_ONCE, room)
        some = (
            training if at_once else training.subset(training.balanced_rows(min(_CHOOSING, room)))
        )
        tags = {block.name: block.tags for block in blocks}

        records = chain.from_iterable(read_ahead(batches(some.records(), _READ_AHEAD)))
        vectors = vectors_of(records, len(some), blocks)
        matrices = machines.KernelMatrices(vectors, len(some), tags, self.kernel)
        problem = partial(matrices.problem, machines.Examples.of(some, self.balanced))
        grid = self._grid(tags.values(), matrices.typical_size())
        notes, held_out = cross_validate(self.solver(), problem, grid, some, self.balanced)
        choice = notes["chosen"]
        if at_once:
            chosen, weights = problem(choice), machines.block_weights(tags, choice)
            del matrices, problem
            machine = machines.fit_at_once(self.solver(), chosen, vectors, weights, self.kernel)
        else:
            del vectors, matrices, problem
            machine, notes["correction"], held_out = self._fit_in_passes(
                training, blocks, choice, min(_BATCH, room)
            )

        columns: dict[str, Any] = {"label": np.array(training.classes, object)}
        if machine.coefficients is not None:
            columns = {"coefficient_by_class": machine.coefficients}
        for block in self._support_blocks(blocks, machine.weights, machine.coefficients is None):
            columns.update(
                zip(block.columns, machine.support_vectors[block.name].columns(), strict=True)
            )
        notes |= {"block_weights": machine.weights, "bias": machine.bias.tolist()}
        return Trained(columns, notes, held_out)

    def _fit_in_passes(
        self, training: Training, blocks: Sequence[Block], choice: dict[str, float], batch: int
    ) -> tuple["Machine", Correction, HeldOut]:
        """The first passes hold some images out, for the correction and for the task."""
        from pictolex.classifiers.machines.machine import BlockDescent, Examples
        from pictolex.compute.threads import spans

        def batches(mask: np.ndarray) -> Iterator[tuple[np.ndarray, "Blocks"]]:
            rows = np.flatnonzero(mask)
            records = training.records(rows)
            for span in spans(len(rows), batch):
                yield rows[span], vectors_of(records, len(rows[span]), blocks)

        tags, sizes = {block.name: block.tags for block in blocks}, training.class_sizes
        descent = BlockDescent(
            self.solver(), Examples.of(training, self.balanced), tags, choice, self.kernel
        )
        held = validation_rows(training.strata, training.groups, _CHOOSING)
        corrects = self.balanced and training.task.needs_correction(sizes)
        # A correction is only as good as the solution that it is fitted to.
        for _ in range(_PASSES if corrects else _PASSES - _LATE_PASSES):
            machine = descent.run_pass(batches(~held))
        score, none = machine.scorer(), np.empty((0, len(training.classes)), np.float32)
        scores = np.concatenate([none, *(score(vectors) for _, vectors in batches(held))])
        for _ in range(_LATE_PASSES):
            machine = descent.run_pass(batches(np.ones_like(held)))
        held_out = training.held_out(np.flatnonzero(held), scores)
        correction = training.task.correction(held_out, sizes) if corrects else {}
        return machine, correction, held_out._replace(scores=corrected(scores, correction))

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        score = self._machine(fitted["training"], blocks).scorer()
        correction = fitted["training"].notes.get("correction")
        return lambda records: corrected(
            score(vectors_of(records, len(records), blocks)), correction
        )

    def factors(self, fitted: Fitted, blocks: Sequence[Block]) -> Factors:
        machine = self._machine(fitted["training"], blocks)
        correction = fitted["training"].notes.get("correction")

        def factors(record: Record, block: Block) -> np.ndarray | None:
            if block.name not in machine.weights:
                return None
            vector = vectors_of([record], 1, [block])[block.name]
            return corrected_factors(machine.factors(block.name, vector), correction)

        return factors

    def _machine(self, table: Table, blocks: Sequence[Block]) -> "Machine":
        from pictolex.classifiers.machines.machine import Machine

        weights = table.notes["block_weights"]
        coefficients = table.columns.get("coefficient_by_class")
        support_blocks = self._support_blocks(blocks, weights, coefficients is None)
        support_vectors = _vectors(table.columns, support_blocks)
        bias = np.array(table.notes["bias"], np.float32)
        return Machine(self.kernel, support_vectors, weights, coefficients, bias)

    def _support_blocks(
        self, blocks: Sequence[Block], weights: Mapping[str, float], linear: bool
    ) -> list[Block]:
        mapped = linear and self.kernel != "linear"
        return [b._replace(form="bytes") if mapped else b for b in blocks if b.name in weights]

    def _grid(self, tags: Iterable[tuple[str, ...]], size: float) -> dict[str, Sequence[float]]:
        grid: dict[str, Sequence[float]] = {
            tag: [self.weights[tag]] if tag in self.weights else _GRID.get(tag, _BRANCH_WEIGHTS)
            for own in tags
            for tag in own
        }
        return grid | {"C": [cost / size for cost in self.costs] if self.C == "auto" else [self.C]}


class Svm(KernelMachine):
    """A support vector machine."""

    costs: ClassVar = (0.1, 0.3, 1, 3, 10, 30, 100)
    kind: Literal["svm"] = "svm"

    def solver(self) -> "Solver":
        from pictolex.classifiers.machines.solvers import Hinge

        return Hinge()


class Ridge(KernelMachine):
    """A least-squares SVM, whose cross-validation has a closed form and so is quick."""

    costs: ClassVar = (0.3, 1, 3, 10, 30, 100, 300)
    kind: Literal["ridge"] = "ridge"

    def solver(self) -> "Solver":
        from pictolex.classifiers.machines.solvers import Squared

        return Squared()


def vectors_of(records: Iterable[Record], count: int, blocks: Sequence[Block]) -> "Blocks":
    """The blocks of the next `count` records."""
    from pictolex.classifiers.machines.vectors import gather

    dense = (block.name for block in blocks if block.form != "sparse")
    return _vectors(gather(records, count, dense), blocks)


def _vectors(columns: Mapping[str, Any], blocks: Sequence[Block]) -> "Blocks":
    """The blocks that a table's columns hold."""
    from pictolex.classifiers.machines.vectors import FORMS

    return {b.name: FORMS[b.form].of(*(columns[name] for name in b.columns)) for b in blocks}
