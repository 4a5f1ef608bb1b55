"""The SVM and its least-squares sibling."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pictolex.errors import suggest
from pictolex.stages.base import Block, Classifier, Fitted, Record, Scorer, Table, Training, require

if TYPE_CHECKING:
    from pictolex.classifiers.machine import Blocks
    from pictolex.classifiers.solvers import Solver

MOST_AT_ONCE = 5000
_MOST_BYTES = 2 * 10**9
_CHOOSING, _BATCH = 3000, 1000
_LADDERS = {"layout": (0, 0.1, 0.3, 1, 3, 10), "asymmetry": (0, 0.1, 0.3, 1)}
_JOINED_LADDER = (0, 0.1, 0.25, 0.5, 1, 2, 4)


class KernelMachine(Classifier):
    """One machine for each class against the rest."""

    costs: ClassVar[tuple[float, ...]]

    kernel: Literal["intersection", "chi2", "linear"] = "linear"
    """`intersection` and `chi2` need histograms that sum to 1."""
    C: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    """The cost of a mistake. `auto` cross-validates on the training images."""
    balanced: bool = True
    """Give every class the same total cost, however few images it has."""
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
            self.kernel == "linear" or forms == {"floats"},
            f"The {self.kernel} kernel needs histograms that sum to 1. Set classifier.kernel to "
            "linear, or encoding to {kind: histogram, normalise: sum}.",
        )
        for tag in self.weights.keys() - tags:
            hint = suggest(tag, sorted(tags)) if tags else "This method has nothing to weigh."
            require(False, f"classifier.weights has no {tag!r}. {hint}")
        return ()

    def fit(self, rule: str, training: Training, blocks: Sequence[Block]) -> Table:
        from pictolex.classifiers import machine as machines
        from pictolex.compute.threads import spans

        def examples(rows: np.ndarray | slice) -> machines.Examples:
            labels, groups = training.labels[rows], training.groups[rows]
            return machines.Examples.of(labels, len(training.classes), groups, self.balanced)

        def batches() -> Iterator[tuple[slice, "Blocks"]]:
            records = training.records()
            for rows in spans(len(training), min(_BATCH, room)):
                yield rows, vectors_of(records, rows.stop - rows.start, blocks)

        first = next(training.records(slice(1)))
        room = max(_MOST_BYTES // (1 + sum(first[block.name].nbytes for block in blocks)), 100)
        at_once = len(training) <= min(MOST_AT_ONCE, room)
        rows = training.balanced_rows(len(training) if at_once else min(_CHOOSING, room))
        tags = {block.name: block.tags for block in blocks}

        vectors = vectors_of(training.records(rows), len(rows), blocks)
        matrices = machines.KernelMatrices(vectors, tags, self.kernel)
        ladders = self._ladders(tags.values(), matrices.typical_size())
        choice, tried = matrices.choose(self.solver(), examples(rows), ladders)
        if at_once:
            problem, weights = (
                matrices.problem(examples(rows), choice),
                machines.block_weights(tags, choice),
            )
            machine = machines.fit_at_once(self.solver(), problem, vectors, weights, self.kernel)
        else:
            del vectors, matrices
            everything = examples(slice(None))
            machine = machines.fit_in_passes(
                self.solver(), batches, everything, tags, choice, self.kernel
            )

        columns: dict[str, Any] = {"label": np.array(training.classes, object)}
        if machine.coefficients is not None:
            columns = {"coefficient_by_class": machine.coefficients}
        for block in self._anchor_blocks(blocks, machine.weights, machine.coefficients is None):
            columns.update(zip(block.columns, machine.anchors[block.name].columns(), strict=True))
        notes = {"chosen": choice, "tried": tried, "block_weights": machine.weights}
        return Table(columns, notes | {"bias": machine.bias.tolist()})

    def prepare(self, fitted: Fitted, blocks: Sequence[Block]) -> Scorer:
        from pictolex.classifiers.machine import Machine

        table = fitted["training"]
        weights, coefficients = (
            table.notes["block_weights"],
            table.columns.get("coefficient_by_class"),
        )
        anchors = _vectors(
            table.columns, self._anchor_blocks(blocks, weights, coefficients is None)
        )
        bias = np.array(table.notes["bias"], np.float32)
        score = Machine(self.kernel, anchors, weights, coefficients, bias).scorer()
        return lambda records: score(vectors_of(records, len(records), blocks))

    def _anchor_blocks(
        self, blocks: Sequence[Block], weights: Mapping[str, float], linear: bool
    ) -> list[Block]:
        mapped = linear and self.kernel != "linear"
        return [b._replace(form="bytes") if mapped else b for b in blocks if b.name in weights]

    def _ladders(self, tags: Iterable[tuple[str, ...]], size: float) -> dict[str, Sequence[float]]:
        ladders: dict[str, Sequence[float]] = {
            tag: [self.weights[tag]] if tag in self.weights else _LADDERS.get(tag, _JOINED_LADDER)
            for own in tags
            for tag in own
        }
        return ladders | {
            "C": [cost / size for cost in self.costs] if self.C == "auto" else [self.C]
        }


class Svm(KernelMachine):
    """A support vector machine."""

    costs: ClassVar = (0.1, 0.3, 1, 3, 10, 30, 100)
    kind: Literal["svm"] = "svm"

    def solver(self) -> "Solver":
        from pictolex.classifiers.solvers import Hinge

        return Hinge()


class Ridge(KernelMachine):
    """A least-squares SVM, whose cross-validation has a closed form and so is quick."""

    costs: ClassVar = (0.3, 1, 3, 10, 30, 100, 300)
    kind: Literal["ridge"] = "ridge"

    def solver(self) -> "Solver":
        from pictolex.classifiers.solvers import Squared

        return Squared()


def vectors_of(records: Iterable[Record], count: int, blocks: Sequence[Block]) -> "Blocks":
    """The blocks of the next `count` records."""
    from pictolex.classifiers.vectors import gather

    dense = (block.name for block in blocks if block.form != "sparse")
    return _vectors(gather(records, count, dense), blocks)


def _vectors(columns: Mapping[str, Any], blocks: Sequence[Block]) -> "Blocks":
    """The blocks that a table's columns hold."""
    from pictolex.classifiers.vectors import FORMS

    return {b.name: FORMS[b.form].of(*(columns[name] for name in b.columns)) for b in blocks}
