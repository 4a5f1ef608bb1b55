"""Where an image's keywords are."""

import numpy as np
from PIL import Image, ImageFont

from pictolex.core.errors import format_list, visible
from pictolex.core.records import Record
from pictolex.features.extractor import Picture
from pictolex.models.model import Model
from pictolex.report.division import divided, given_keywords
from pictolex.report.explain.panel import Panel

_MOST_NAMED, _LINE = 6, 22


def verdict(model: Model, prediction: Record) -> str:
    """The keywords that were given, or else the nearest miss."""
    probabilities = model.probabilities(prediction["scores"][None])[0]
    given = given_keywords(model, prediction)
    named = [_named(model, probabilities, at) for at in given or [int(probabilities.argmax())]]
    return format_list(named, _MOST_NAMED) if given else f"No keyword. The nearest is {named[0]}"


def map_panel(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> Panel:
    """The image divided among its keywords, over a key to their colours."""
    pixels = model.pixels(picture)
    panel = Panel(pixels, "Where the keywords are")
    image, colours = divided(pixels, maps, given_keywords(model, prediction), panel.size)
    panel.show(image, room=_LINE * len(colours) + 6)
    font = ImageFont.load_default(15)
    for line, (keyword, colour) in enumerate(colours.items()):
        top = image.height + 6 + _LINE * line
        panel.pen.rectangle((0, top, 24, top + 16), colour, "black")
        name = f"{visible(model.classes[keyword])[:40]}: {maps[keyword].mean():.0%} of the image"
        panel.pen.text((32, top), name, "black", font)
    panel.caption = "Grey parts have none of them." if colours else "The image has no keyword."
    return panel


def panels(model: Model, picture: Picture, prediction: Record, maps: np.ndarray) -> list[Panel]:
    """The image as it is, and divided."""
    plain = Panel(pixels := model.pixels(picture), "Image")
    plain.show(Image.fromarray(pixels).resize(plain.picture.size))
    return [plain, map_panel(model, picture, prediction, maps)]


def _named(model: Model, probabilities: np.ndarray, keyword: int) -> str:
    return f"{model.classes[keyword]} ({min(probabilities[keyword], 0.99):.0%})"
