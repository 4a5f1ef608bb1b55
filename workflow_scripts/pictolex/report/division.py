"""A picture of an image divided among its keywords."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageOps

from pictolex.core.records import Record
from pictolex.data.keywords import keyword_matrix
from pictolex.models.model import Model

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
_COLOURS = "#e69f00 #56b4e9 #009e73 #f0e442 #0072b2 #d55e00 #cc79a7 #7030a0 #ffffff"
_OPACITY = 0.55


def given_keywords(model: Model, prediction: Record) -> list[int]:
    """The numbers of an image's predicted keywords, the likeliest first."""
    given = np.flatnonzero(keyword_matrix([prediction["predicted"]], model.classes))
    probabilities = model.probabilities(prediction["scores"][None])[0]
    return given[np.argsort(-probabilities[given], kind="stable")].tolist()


def divided(
    pixels: np.ndarray, maps: np.ndarray, shown: Sequence[int], size: list[int]
) -> tuple[Image.Image, dict[int, str]]:
    """The image at `size`, tinted where a `shown` keyword is likeliest, and each one's colour.

    There are colours for the first nine.
    """
    colours = dict(zip(shown, _COLOURS.split(), strict=False))
    layers = [1 - maps[list(colours)].sum(0), *maps[list(colours)]]
    smooth = [
        np.asarray(Image.fromarray(own).resize(size, Image.Resampling.BILINEAR)) for own in layers
    ]
    winners = np.argmax(smooth, axis=0)
    tints = np.array([ImageColor.getrgb(own) for own in ("black", *colours.values())])[winners]
    grey = np.asarray(ImageOps.grayscale(Image.fromarray(pixels)).resize(size))[..., None]
    opacity = _OPACITY * (winners > 0)[..., None]
    return Image.fromarray((grey * (1 - opacity) + tints * opacity).astype(np.uint8)), colours
