"""A picture of an image divided among its keywords."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageOps

from pictolex.compute.threads import in_parallel
from pictolex.core.records import Columns, Record, Table
from pictolex.data.keywords import keyword_matrix, keywords_of
from pictolex.models.chain import Load
from pictolex.models.model import Model
from pictolex.report.pictures import data_url

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
_COLOURS = "#e69f00 #56b4e9 #009e73 #f0e442 #0072b2 #d55e00 #cc79a7 #7030a0 #ffffff"
_OPACITY = 0.55
_IMAGES, _SIDE = 6, 196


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


def division_table(model: Model, tested: Columns, load: Load) -> Table:
    """Some test images beside their divisions. They are chosen without regard to the result."""

    def row(at: int) -> dict[str, Any]:
        picture = load(tested["sha256"][at])
        pixels, predictions = model.pixels(picture), model.predictor([model.encode(picture)])
        given = given_keywords(model, {name: own[0] for name, own in predictions.items()})
        plain = ImageOps.contain(Image.fromarray(pixels), (_SIDE, _SIDE))
        tinted, colours = divided(pixels, model.maps(picture), given, list(plain.size))
        return {
            "path": tested["path"][at],
            "label": tested["label"][at],
            "picture": data_url(
                Image.fromarray(np.hstack([np.asarray(plain), np.asarray(tinted)]))
            ),
            "key": [(model.classes[keyword], colour) for keyword, colour in colours.items()],
        }

    # One image of each combination of keywords, and those with several first. Hashes are random.
    examples = {label: at for at, label in enumerate(tested["label"])}
    chosen = sorted(examples, key=lambda label: len(keywords_of(label)) < 2)[:_IMAGES]
    rows = list(in_parallel(row, map(examples.__getitem__, chosen)))
    return Table({"path": [own["path"] for own in rows]}, {"rows": rows})
