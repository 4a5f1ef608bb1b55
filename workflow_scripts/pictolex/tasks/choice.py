"""The tasks by name, and which one a data set asks for."""

from collections.abc import Mapping
from typing import Any

from pictolex.core.errors import format_list, require
from pictolex.core.settings import validated
from pictolex.core.task import Task
from pictolex.data.entry import Found, canonical
from pictolex.tasks.anomaly import GOOD, Anomaly
from pictolex.tasks.classification import Classification
from pictolex.tasks.multilabel import Multilabel

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "multilabel": Multilabel,
    "anomaly": Anomaly,
}


def choose_task(
    name: str | None, found: Found, normal: str | None, false_alarms: float | None
) -> Task:
    """The task that a study names, or else the one that suits its images.

    Naming the good class, or training on one class, asks for the anomaly task.
    """
    trained = {entry.label for entry in found.entries if entry.split != "test"}
    is_implied = not name and not found.has_keywords and (normal or len(trained) == 1)
    if name == "anomaly" or is_implied:
        require(
            bool(normal) or len(trained) == 1 or GOOD in trained,
            f"Say which class the good images have, of {format_list(sorted(trained))}, as in "
            f"`normal: {min(trained, default=GOOD)}`.",
        )
        normal = canonical(normal) if normal else min(trained) if len(trained) == 1 else GOOD
        return validated(Anomaly, {"normal": normal, "false_alarms": false_alarms})
    require(
        normal is None and false_alarms is None,
        "`normal` and `false_alarms` belong to the anomaly task. Remove them, or name the good "
        "class with `normal` and set no other `task`.",
    )
    return task_from({"kind": name or ("multilabel" if found.has_keywords else "classification")})


def task_from(settings: Mapping[str, Any]) -> Task:
    """The task that a model's manifest describes. Format 1 names none, and classifies."""
    return validated(TASKS[settings.get("kind", "classification")], settings)
