"""The files of a finished study, as the report and the result tables are given them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pictolex.core.records import Columns, Table
from pictolex.core.task import Task
from pictolex.models.chain import Chain
from pictolex.models.prediction import CALIBRATION
from pictolex.models.stored import Output

PAGE = "report.html"


class RunResults(NamedTuple):
    """One method, at one point of its sweep, on one split."""

    method: str
    point: dict[str, Any]
    repeat: int
    split: Output
    training: Output
    prediction: Output


class VariantResults(NamedTuple):
    """One method, at one point of its sweep, on all its splits."""

    settings: dict[str, Any]
    runs: tuple[RunResults, ...]
    outputs: tuple[Output, ...]
    """Every file that led to its predictions."""
    chain: Chain
    """The main branch of its first run."""
    divided: Output | None = None
    """With keywords: some images as the first run of its method divides them."""


class Tested(NamedTuple):
    """One method's test predictions in each repeat, and the classes that it scores."""

    method: str
    repeats: list[Columns]
    classes: list[str]

    @classmethod
    def of(cls, runs: Sequence[RunResults]) -> "Tested":
        """From one variant's runs."""
        repeats = [on_side(run.prediction.load(), "test") for run in runs]
        return cls(runs[0].method, repeats, runs[0].prediction.notes()["classes"])


def section_module(task: Task) -> str:
    """The name of the module that writes a task's part of the report. See `report.study`."""
    return f"pictolex.report.{task.kind}"


def mean_pixels(images: Columns) -> float:
    """The mean size of the usable image files, which says how many one can afford to decode."""
    usable = images["status"] == "ok"
    return (images["width"][usable].astype(float) * images["height"][usable]).mean()


def with_words(chains: Mapping[str, Chain]) -> dict[str, Chain]:
    """The branches that have a vocabulary."""
    return {b: own for b, own in chains.items() if any("words" in link.gives for link in own.links)}


def on_side(table: Table, side: str) -> Columns:
    """The rows of a split or a prediction that are on one side: "train" or "test"."""
    rows = table.columns["split"] == side
    return {name: values[rows] for name, values in table.columns.items()}


def stage_remarks(outputs: Iterable[Output]) -> list[str]:
    """What the stages that wrote some files have to say, such as how much a filter removed."""
    said: dict[str, None] = {}
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for notes in (output.notes() for output in dict.fromkeys(outputs)):
        said |= {own["said"]: None for own in (notes, notes.get(CALIBRATION, {})) if "said" in own}
        if notes.get("remark"):
            tallies[notes["remark"]].update(notes["tally"])
    return list(said) + [
        remark.format(tally["removed"] / max(tally["regions"] + tally["words"], 1))
        for remark, tally in tallies.items()
    ]
