"""Which images train and which test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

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
        context.write(_split_table(self.task, images, sides, self.settings))


@dataclass(frozen=True)
class UseAll(Step):
    """For a model: every image that the task can be fitted on."""

    task: Task
    images: Output
    seed: int

    @property
    def settings(self) -> dict[str, Any]:
        return {"seed": self.seed, "repeat": 0}

    def run(self, context: "Context") -> None:
        images = self.images.load().columns
        sides = np.where(self.task.training_rows(images), "train", "").astype(object)
        context.write(_split_table(self.task, images, sides, self.settings))


def _split_table(task: Task, images: Columns, sides: np.ndarray, settings: dict[str, Any]) -> Table:
    rows = np.flatnonzero(sides != "")
    rows = rows[np.argsort(images["sha256"][rows].astype("S64"))]
    columns = {name: images[name][rows] for name in ("sha256", "path", "label", "group")}
    classes = task.classes(images["label"][sides == "train"])
    notes = {"classes": classes, "seed": [settings["seed"], settings["repeat"]]}
    return Table(columns | {"split": sides[rows]}, notes)
