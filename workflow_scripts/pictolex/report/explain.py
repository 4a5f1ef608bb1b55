"""One picture of what a model sees in an image: regions, their arrangement, and evidence."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pictolex.core.errors import visible
from pictolex.core.records import Record, kept
from pictolex.features.extractor import Picture
from pictolex.models.model import Model
from pictolex.models.stored import loaded
from pictolex.report.occlusion import evidence_map
from pictolex.report.survey import viewer

_PANEL, _GAP, _HEAD, _FOOT = 480, 16, 76, 48
_KEPT, _REDUNDANT, _NOISY = "#00c060", "#ffb000", "#ff3060"
_WARM, _COOL = np.array([230, 60, 0]), np.array([0, 110, 220])


class Panel:
    """A dimmed copy of the image, to draw on in the image's own coordinates."""

    def __init__(self, image: np.ndarray, dimming: float = 0.35) -> None:
        self.zoom = _PANEL / max(image.shape[:2])
        size = [max(1, round(side * self.zoom)) for side in image.shape[1::-1]]
        grey = ImageOps.grayscale(Image.fromarray(image)).resize(size).convert("RGB")
        self.picture = Image.blend(grey, Image.new("RGB", grey.size, "#808080"), dimming)
        self.pen = ImageDraw.Draw(self.picture, "RGBA")

    def line(self, points: np.ndarray, colour: Any, width: int = 1) -> None:
        """Join (n, 2) points."""
        self.pen.line(((points + 0.5) * self.zoom).ravel().tolist(), colour, width)

    def square(self, centre: np.ndarray, side: float, colour: Any) -> None:
        """Fill a square of `side` image pixels."""
        corners = (centre + 0.5 + np.array([[-side], [side]]) / 2) * self.zoom
        self.pen.rectangle(corners.ravel().tolist(), colour)


def draw_explanation(model: Model, path: Path) -> tuple[Image.Image, str]:
    """The picture, and its verdict in words."""
    picture, features = Picture(path), model.chains[""].extractor
    image = features.pixels(picture, colour=True)
    record = viewer(model.chains[""]).transform()({"image": picture})
    record["xy"] = np.column_stack([record["x"], record["y"]]).astype(float)
    scores = model.decision_function([path])[0]
    first, second = np.argsort(-scores, kind="stable")[:2]
    lead = scores[first] - scores[second]
    verdict = visible(f"{model.classes[first]}, ahead of {model.classes[second]} by {lead:.3f}")
    if not len(record["xy"]):
        verdict += " (only a default: the image gave no features)"
    evidence = _evidence(image, evidence_map(model, image, first))
    panels = [_regions(image, record, features), _arrangement(image, record, model), evidence]
    return _side_by_side(panels, verdict), verdict


def _regions(image: np.ndarray, record: Record, features: Any) -> tuple[Panel, str, str]:
    panel, count = Panel(image), len(record["xy"])
    colours = np.full(count, _KEPT, object)
    legend = []
    for mask, colour, name in (
        ("telling", _NOISY, "noisy (red)"),
        ("distinct", _REDUNDANT, "redundant (yellow)"),
    ):
        colours[~record.get(mask, np.ones(count, bool))] = colour
        legend += [(colour, name)] * (mask in record)
    if "grids" in record:
        for region in _one_scale(record):
            panel.square(record["xy"][region], 1.5 / panel.zoom, colours[region])
        # One patch of each scale shows their sizes.
        sizes = record["grids"][:, 0] * record["grids"][:, 1]
        middles = (
            np.cumsum(sizes)
            - sizes
            + record["grids"][:, 0] // 2 * record["grids"][:, 1]
            + record["grids"][:, 1] // 2
        )
        regions, outline = middles[sizes > 0], np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
    else:
        turn = np.linspace(0, 2 * np.pi, 33)
        regions, outline = (
            np.argsort(colours == _KEPT, kind="stable"),
            np.array([np.cos(turn), np.sin(turn)]),
        )
    for region, shape in zip(regions, features.shapes(record, regions), strict=True):
        panel.line(
            record["xy"][region] + (shape @ outline).T,
            "#ffffff" if "grids" in record else colours[region],
        )
    counts = [f"{np.sum(colours == c):,} {name}" for c, name in [(_KEPT, "kept (green)"), *legend]]
    note = "\nSquares show a patch's size at each scale." * ("grids" in record)
    return panel, "Regions", ", ".join(counts) + "." + note


def _one_scale(record: Record) -> np.ndarray:
    """The regions of the grid whose number of patches suits a picture best."""
    sizes = record["grids"][:, 0] * record["grids"][:, 1]
    best = np.argmin(np.abs(np.log((sizes + 1) / 2000)))
    return np.arange(sizes[best]) + sizes[:best].sum()


def _arrangement(image: np.ndarray, record: Record, model: Model) -> tuple[Panel, str, str]:
    panel, chain = Panel(image), model.chains[""]
    reader: Any = chain.links[-1].stage
    if chain.links[-1].wiring.rule == "sentences" and reader.axis != "grid":
        order = reader.reading_order(record, loaded(chain.tables))["sentences"][0]
        for place, region in enumerate(order):
            colour = _COOL + (_WARM - _COOL) * place // max(len(order) - 1, 1)
            panel.square(record["xy"][region], 5 / panel.zoom, tuple(colour.tolist()))
        for angle in reader.angles(record, loaded(chain.tables)):
            ahead, aside = np.array(
                [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
            )
            middle, reach = np.array(image.shape[1::-1]) / 2, 0.45 * min(image.shape[:2])
            arrow = [-ahead, ahead, 0.85 * ahead + 0.08 * aside, ahead, 0.85 * ahead - 0.08 * aside]
            panel.line(middle + reach * np.array(arrow), "#ffe000", 3)
        return panel, "Reading axis", "Words are read along the arrow, from blue to red."
    name = "pouches" if "pouches" in record else "words"
    regions = (
        record["pouch_regions"] if name == "pouches" else np.arange(len(record["xy"]))[kept(record)]
    )
    ids = record["pouches"] if name == "pouches" else record["words"][regions]
    side = 6 / panel.zoom
    if "grids" in record and len(shown := _one_scale(record)) > 1:
        side, inside = (
            np.abs(np.diff(record["xy"][shown[:2]], axis=0)).max(),
            np.isin(regions, shown),
        )
        regions, ids = regions[inside], ids[inside]
    palette = np.random.default_rng(0).integers(30, 256, (ids.max(initial=0) + 1, 3)).tolist()
    for region, own in zip(regions, ids, strict=True):
        panel.square(record["xy"][region], side, (*palette[own], 150))
    how = "\nThey are read along each row and down each column." * (
        chain.links[-1].wiring.rule == "sentences"
    )
    return panel, name.capitalize(), f"One colour for each of {len(set(ids)):,} {name}.{how}"


def _evidence(image: np.ndarray, falls: np.ndarray) -> tuple[Panel, str, str]:
    panel = Panel(image, dimming=0.15)
    falls = falls[..., None] / (np.abs(falls).max() or 1)
    tint = np.concatenate([np.where(falls > 0, _WARM, _COOL), 190 * np.abs(falls)], axis=2)
    layer = Image.fromarray(tint.astype(np.uint8)).resize(panel.picture.size)
    panel.picture.paste(layer, mask=layer)
    return (
        panel,
        "Evidence",
        "Red speaks for the prediction, and blue against it.\nFound by blurring each part.",
    )


def _side_by_side(panels: list[tuple[Panel, str, str]], verdict: str) -> Image.Image:
    height = panels[0][0].picture.height
    page = Image.new("RGB", (len(panels) * (_PANEL + _GAP) + _GAP, _HEAD + height + _FOOT), "white")
    pen = ImageDraw.Draw(page)
    pen.text((_GAP, 12), verdict, "black", ImageFont.load_default(22))
    for number, (panel, title, caption) in enumerate(panels):
        left = _GAP + number * (_PANEL + _GAP)
        pen.text((left, _HEAD - 24), title, "black", ImageFont.load_default(17))
        page.paste(panel.picture, (left, _HEAD))
        pen.text((left, _HEAD + height + 6), caption, "#444444", ImageFont.load_default(14))
    return page
