"""A model's answers as the table of `pictolex predict`."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pictolex.models.model import Answer, Model

_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
ALWAYS = {"path": _TEXT, "predicted": _TEXT, "score": _NUMBER, "status": _TEXT, "reason": _TEXT}
OPTIONAL = r"probability(:.*)?|(predicted|probability)_\d+|threshold|unsure|novelty|unfamiliar|map"
"""A pattern for the names of all the other columns."""


@dataclass(frozen=True)
class AnswerTable:
    """The columns that the model's task and the user's options call for."""

    model: Model
    top: int | None = None
    min_probability: float | None = None
    every_keyword: bool = True
    """Whether each keyword's probability gets a column."""
    has_maps: bool = False

    @cached_property
    def schema(self) -> pa.Schema:
        """Raises if an option needs probabilities that the model lacks."""
        model = self.model
        added = "threshold" if model.task.is_one_class else "probability"
        columns = ALWAYS | ({added: _NUMBER} if model.predictor.calibration else {})
        if self.top or self.min_probability is not None:
            model.require_probabilities()
        for rank in self._ranks:
            columns |= {f"predicted_{rank}": _TEXT, f"probability_{rank}": _NUMBER}
        if self.min_probability is not None:
            columns["unsure"] = _FLAG
        if model.has_novelty:
            columns |= {"novelty": _NUMBER, "unfamiliar": _FLAG}
        if model.task.has_keywords and self.every_keyword:
            columns |= {f"probability:{name}": _NUMBER for name in model.classes}
        return pa.schema(columns | ({"map": _TEXT} if self.has_maps else {}))

    def row(self, path: str, answer: Answer) -> dict[str, Any]:
        """Every column's cell. Those of an unreadable image are None, and so is `map`."""
        cells = {"path": path, "status": answer.status, "reason": answer.reason}
        if answer.prediction:
            cells |= answer.prediction | self._asked_for(answer)
        return {name: _plain(cells.get(name)) for name in self.schema.names}

    @property
    def _ranks(self) -> range:
        """Those that `top` adds. A single label is its own first."""
        last = min(self.top or 0, len(self.model.classes))
        return range(1 if self.model.task.has_keywords else 2, last + 1)

    def _asked_for(self, answer: Answer) -> dict[str, Any]:
        model, scores = self.model, answer.prediction["scores"]
        columns: dict[str, Any] = {}
        if self.top or model.task.has_keywords:
            probabilities = model.probabilities(scores[None])[0]
            ranking = np.lexsort((-scores, -probabilities))
            for rank in self._ranks:
                columns[f"predicted_{rank}"] = model.classes[ranking[rank - 1]]
                columns[f"probability_{rank}"] = probabilities[ranking[rank - 1]]
            names = map("probability:{}".format, model.classes)
            columns.update(zip(names, probabilities, strict=True))
        if self.min_probability is not None:
            is_low = answer.prediction["probability"] < self.min_probability
            columns["unsure"] = is_low or answer.status == "blank"
        return columns


def about(model: Model) -> str:
    """JSON on the model, for the tables that it helps to make."""
    return json.dumps({"settings": model.method.model_dump(mode="json")})


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell
