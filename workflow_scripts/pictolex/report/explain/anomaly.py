"""Why an image was accepted or rejected: where it is unusual, and what a good one looks like."""

import io
from typing import Any

import numpy as np
from PIL import Image

from pictolex.core.errors import visible
from pictolex.core.records import Record
from pictolex.features.extractor import Picture
from pictolex.models.model import Model
from pictolex.report.explain.panel import Panel
from pictolex.tasks.anomaly import ANOMALY

_CAUSES = {
    "patches": "A part is at fault: something here is like nothing in the good images.",
    "layout": "The arrangement is at fault: a place holds what good images do not have there.",
    "counts": "The arrangement is at fault: some part is rarer or commoner than in good images.",
}
_LEAST_TOP = 2.0


def verdict(model: Model, prediction: Record) -> str:
    """The score against the threshold, and for a rejected image the check that weighs most."""
    predicted, score, threshold = (prediction[n] for n in ("predicted", "score", "threshold"))
    said = f"{predicted}: it scores {score:.1f}, and the threshold is {threshold:.1f}."
    if predicted != ANOMALY:
        return said
    votes = _votes(model, prediction)
    leading = max(votes, key=votes.__getitem__)
    if leading != "patches" and votes.get("patches", threshold) > threshold:
        return f"{said} The arrangement is at fault, and some parts look unusual too."
    return f"{said} {_CAUSES[leading]}"


def map_panel(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> Panel:
    """Red only where the image is more unusual than a typical good one is anywhere."""
    panel = Panel(model.pixels(picture), "Where it is unusual", dimming=0.1)
    panel.tint(maps[0], 1, max(float(maps.max()), _LEAST_TOP))
    panel.caption = "1 is the most unusual spot of a typical good image."
    return panel


def panels(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> list[Panel]:
    """The image, its map, and the most similar good image that the model has a picture of."""
    own = _in_colour(model.pixels(picture), "The image")
    votes = ", ".join(f"{name} {vote:.1f}" for name, vote in _votes(model, prediction).items())
    own.caption = f"What each check alone would score:\n{votes}."
    shown = [own, map_panel(model, picture, prediction, maps)]
    # The index may have been deleted, to keep the training images private.
    has_index = model.folder and (model.folder / "search_index.parquet").is_file()
    return [*shown, _most_similar(model, picture)] if has_index else shown


def _most_similar(model: Model, picture: Picture) -> Panel:
    found = model.search(picture, top=np.iinfo(np.int32).max)
    rank = next(rank for rank, jpeg in enumerate(found["picture"]) if len(jpeg))
    pixels = np.asarray(Image.open(io.BytesIO(found["picture"][rank])))
    similar = _in_colour(pixels, "The most similar good image")
    similar.caption = visible(found["path"][rank])[-60:]
    return similar


def _votes(model: Model, prediction: Record) -> dict[str, float]:
    """By kind of check. Of the branches' patches, the highest."""
    inspector: Any = model.method.classifier
    votes: dict[str, float] = {}
    for check, vote in inspector.finder(model.tables, model.blocks)(
        prediction["encoded"]
    ).votes.items():
        kind = check.rpartition("/")[2]
        votes[kind] = max(vote, votes.get(kind, vote))
    return votes


def _in_colour(pixels: np.ndarray, title: str) -> Panel:
    panel = Panel(pixels, title)
    panel.picture.paste(Image.fromarray(pixels).resize(panel.picture.size))
    return panel
