"""Which images train and which test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.errors import format_list
from pictolex.core.files import write_json
from pictolex.core.records import Columns, Table
from pictolex.core.task import Task
from pictolex.models.stored import Output
from pictolex.workflow.jobs import Step

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class DrawSplit(Step):
    """One repeat or fold."""

    task: Task
    images: Output
    split: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return self.split

    def run(self, context: "Context") -> None:
        images = self.images.load().columns
        sides = self.task.draw_split(images, **self.split)
        table = _split_table(self.task, images, sides, self.settings)
        small = sorted({*self.task.classes(images["label"])} - {*table.notes["classes"]})
        if small and not self.task.is_one_class:
            table.notes.update(remark=_left_out(small, self.split), tally={})
        context.write(table)


@dataclass(frozen=True)
class UseAll(Step):
    """Every image that the task can be fitted on. An audit wants a ready-made test side too."""

    task: Task
    images: Output
    seed: int
    with_test_side: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return {"seed": self.seed, "repeat": 0}

    def run(self, context: "Context") -> None:
        images = self.images.load().columns
        if self.with_test_side:
            images["given_split"] = np.full(len(images["path"]), "", object)
        sides = np.where(self.task.training_rows(images), "train", "").astype(object)
        context.write(_split_table(self.task, images, sides, self.settings))


@dataclass(frozen=True)
class ListUsed(Step):
    """For the planner: each split's number of images, and those that no split before it has."""

    splits: tuple[Output, ...]
    suffix = ".json"

    def run(self, context: "Context") -> None:
        seen: set[str] = set()
        sizes, added = [], []
        for split in self.splits:
            images = split.load(["sha256"]).columns["sha256"]
            sizes.append(len(images))
            added.append([image for image in images if image not in seen])
            seen.update(images)
        with context.writing() as temporary:
            write_json(temporary, {"sizes": sizes, "added": added})


def _left_out(classes: list[str], split: dict[str, Any]) -> str:
    """A remark for the screen and the report, which take it as a template."""
    asked = "".join(f" ({name}: {split[name]})" for name in ("train", "folds") if split[name])
    names = format_list(classes, 20).replace("{", "{{").replace("}", "}}")
    return (
        f"Classes left out, with too few usable images or groups for the split{asked}: {names}. "
        "`pictolex train` needs only one image of each."
    )


def _split_table(task: Task, images: Columns, sides: np.ndarray, settings: dict[str, Any]) -> Table:
    rows = np.flatnonzero(sides != "")
    rows = rows[np.argsort(images["sha256"][rows].astype("S64"))]
    columns = {name: images[name][rows] for name in ("sha256", "path", "label", "group")}
    classes = task.classes(images["label"][sides == "train"])
    notes: dict[str, Any] = {"classes": classes, "seed": [settings["seed"], settings["repeat"]]}
    notes["n_train"] = int(np.sum(sides == "train"))
    return Table(columns | {"split": sides[rows]}, notes)
