"""The tasks by name."""

from collections.abc import Mapping
from typing import Any

from pictolex.core.settings import validated
from pictolex.core.task import Task
from pictolex.tasks.classification import Classification

TASKS: dict[str, type[Task]] = {"classification": Classification}


def task_from(settings: Mapping[str, Any]) -> Task:
    """The task that a model's manifest describes. Format 1 names none, and classifies."""
    return validated(TASKS[settings.get("kind", "classification")], settings)
