"""The one path from encoded images to predictions, for jobs and models alike."""

from collections.abc import Sequence

import numpy as np

from pictolex.core.records import Block, Columns, Fitted, Record, is_blank
from pictolex.core.stage import Classifier
from pictolex.core.task import Calibration, Task

CALIBRATION = "task_calibration"
"""Its key in the notes of one of the classifier's tables."""


class Predictor:
    """A fitted classifier, and the task that turns its scores into decisions."""

    def __init__(
        self,
        task: Task,
        classes: Sequence[str],
        classifier: Classifier,
        tables: Fitted,
        blocks: Sequence[Block],
    ) -> None:
        self._task, self._classes, self._blocks = task, classes, blocks
        self.score = classifier.prepare(tables, blocks)
        self.calibration: Calibration = {}
        for rule in classifier.fit_rules:
            self.calibration = tables[rule].notes.get(CALIBRATION, self.calibration)

    def __call__(self, records: Sequence[Record]) -> Columns:
        """The task's decisions, `blank`, and the (images, classes) `scores`."""
        scores = self.score(records)
        blank = np.array([is_blank(record, self._blocks) for record in records])
        decisions = self._task.decide(scores, self._classes, self.calibration)
        return decisions | {"blank": blank, "scores": scores}
