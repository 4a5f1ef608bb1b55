"""The tasks by name, and which one a data set asks for."""

from collections.abc import Mapping
from typing import Any

from pictolex.core.settings import validated
from pictolex.core.task import Task
from pictolex.data.entry import Found
from pictolex.tasks.classification import Classification
from pictolex.tasks.multilabel import Multilabel

TASKS: dict[str, type[Task]] = {"classification": Classification, "multilabel": Multilabel}


def choose_task(name: str | None, found: Found) -> Task:
    """The task that a study names, or else the one that suits its images."""
    return TASKS[name or ("multilabel" if found.has_keywords else "classification")].model_validate(
        {}
    )


def task_from(settings: Mapping[str, Any]) -> Task:
    """The task that a model's manifest describes. Format 1 names none, and classifies."""
    return validated(TASKS[settings.get("kind", "classification")], settings)
