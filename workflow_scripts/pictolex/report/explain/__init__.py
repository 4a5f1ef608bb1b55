"""Pictures of what a model sees in one image.

Each task has a module of its name here, with `verdict`, `map_panel` and `panels`.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from PIL import Image

from pictolex.core.errors import visible
from pictolex.core.records import Record
from pictolex.features.extractor import Picture
from pictolex.models.model import Model
from pictolex.report.explain.panel import side_by_side


def draw_explanation(model: Model, path: Path) -> tuple[Image.Image, str]:
    """The picture, and its verdict in words."""
    picture, task = Picture(path), _of_task(model)
    prediction = {name: own[0] for name, own in model.predictor([model.encode(picture)]).items()}
    verdict = visible(task.verdict(model, prediction))
    if prediction["blank"]:
        verdict += " (only a default: the image gave no features)"
    panels = task.panels(model, picture, prediction, model.maps(picture))
    return side_by_side(panels, verdict), verdict


def draw_map(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> Image.Image:
    """The image under the map of its prediction."""
    panel = _of_task(model).map_panel(model, picture, prediction, maps)
    return side_by_side([panel], visible(prediction["predicted"]))


def _of_task(model: Model) -> ModuleType:
    return import_module(f"{__name__}.{model.task.kind}")
