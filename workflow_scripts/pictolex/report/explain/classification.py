"""Why an image got its one label."""

import numpy as np

from pictolex.core.records import Record
from pictolex.features.extractor import Picture
from pictolex.models.model import Model
from pictolex.report.explain.panel import Panel
from pictolex.report.explain.regions import region_panels


def verdict(model: Model, prediction: Record) -> str:
    """The winner and the runner-up."""
    second = model.classes[np.argsort(-prediction["scores"], kind="stable")[1]]
    said = f"{prediction['predicted']}, ahead of {second} by {prediction['score']:.3f}"
    if "probability" in prediction:
        said += f", with a probability of {min(prediction['probability'], 0.999):.1%}"
    return said


def map_panel(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> Panel:
    """The evidence for the winner."""
    panel = Panel(model.pixels(picture), "Evidence", dimming=0.1)
    evidence = maps[prediction["scores"].argmax()] * maps[0].size / 100
    if top := float(np.abs(evidence).max()):
        panel.tint(evidence, -top, top)
        panel.caption = (
            "What 1% of the image adds to the class's score.\n"
            "Red speaks for the class, and blue against it."
        )
    else:
        panel.caption = "No part of the image counts for more than another."
    return panel


def panels(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> list[Panel]:
    """The main branch's regions and their arrangement, and the whole model's evidence."""
    return [*region_panels(model, picture), map_panel(model, picture, prediction, maps)]
