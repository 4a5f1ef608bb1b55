"""Panels of the main branch's regions and words. Of several views, they show the upright one."""

from typing import Any

import numpy as np

from pictolex.core.records import Record, kept
from pictolex.features.extractor import Picture
from pictolex.models.chain import Chain
from pictolex.models.model import Model
from pictolex.models.stored import loaded
from pictolex.report.explain.panel import COOL, WARM, Panel
from pictolex.report.survey import viewer

_KEPT, _REDUNDANT, _NOISY = "#00c060", "#ffb000", "#ff3060"
_FILTERS = (("telling", _NOISY, "noisy (red)"), ("distinct", _REDUNDANT, "redundant (yellow)"))
_SQUARE = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
_CIRCLE = np.array([own(np.linspace(0, 2 * np.pi, 33)) for own in (np.cos, np.sin)])
_PATCHES_SHOWN = 2000


def region_panels(model: Model, picture: Picture) -> list[Panel]:
    """Two panels, or none for a branch that has no words."""
    chain, image = model.chains[""], model.pixels(picture)
    if not any("words" in link.gives for link in chain.links):
        return []
    record = viewer(chain).transform()({"image": picture})
    regions, words = Panel(image, "Regions"), Panel(image, "Words")
    every = np.arange(len(record["x"]))
    record["xy"], record["outlines"] = chain.extractor.outlines(record, every, regions.size)
    record["upright"] = every[record["turns"] == 0] if "turns" in record else every
    if "grids" in record:
        record["upright_grids"] = np.split(record["grids"], chain.extractor.views)[0]
    _draw_regions(regions, record)
    encoding: Any = chain.links[-1].stage
    reads = chain.links[-1].wiring.rule == "sentences"
    if reads and encoding.axis != "grid":
        _draw_reading(words, record, chain)
    else:
        _draw_words(words, record)
        words.caption += "\nThey are read along each row and down each column." * reads
    return [regions, words]


def _draw_regions(panel: Panel, record: Record) -> None:
    colours, legend = np.full(len(record["xy"]), _KEPT, object), {_KEPT: "kept (green)"}
    for mask, colour, name in (own for own in _FILTERS if own[0] in record):
        colours[~record[mask]], legend[colour] = colour, name
    upright = record["upright"]
    counts = (f"{np.sum(colours[upright] == own):,} {name}" for own, name in legend.items())
    panel.caption = ", ".join(counts) + "."
    if "grids" not in record:
        for region in upright[np.argsort(colours[upright] == _KEPT, kind="stable")]:
            panel.line(_outline(record, region, _CIRCLE), colours[region])
        return
    for region in _one_scale(record).ravel():
        panel.box(record["xy"][region], 3, colours[region])
    for grid in (own for own in _grids(record) if own.size):
        panel.line(_outline(record, grid[len(grid) // 2, grid.shape[1] // 2], _SQUARE), "#ffffff")
    panel.caption += "\nWhite boxes show a patch's size at each scale."


def _outline(record: Record, region: int, unit: np.ndarray) -> np.ndarray:
    return record["xy"][region] + (record["outlines"][region] @ unit).T


def _grids(record: Record) -> list[np.ndarray]:
    """The (rows, columns) regions of each scale."""
    shapes = record["upright_grids"][:, :2]
    parts = np.split(record["upright"], np.cumsum(shapes.prod(1))[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _one_scale(record: Record) -> np.ndarray:
    """The grid whose number of patches suits a picture best."""
    return min(_grids(record), key=lambda grid: abs(np.log((grid.size + 1) / _PATCHES_SHOWN)))


def _draw_reading(panel: Panel, record: Record, chain: Chain) -> None:
    encoding: Any = chain.links[-1].stage
    tables = loaded(chain.tables)
    order = encoding.reading_order(record, tables)["sentences"][0]
    for place, region in enumerate(order):
        colour = COOL + (WARM - COOL) * place // max(len(order) - 1, 1)
        panel.box(record["xy"][region], 5, tuple(colour.tolist()))
    for angle in encoding.angles(record["xy"][order], tables):
        ahead, aside = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        arrow = [-ahead, ahead, 0.85 * ahead + 0.08 * aside, ahead, 0.85 * ahead - 0.08 * aside]
        panel.line(
            np.divide(panel.size, 2) + 0.45 * min(panel.size) * np.array(arrow), "#ffe000", 3
        )
    panel.title, panel.caption = "Reading axis", "Words are read along the arrow, from blue to red."


def _draw_words(panel: Panel, record: Record) -> None:
    name = "pouches" if "pouches" in record else "words"
    regions = record.get("pouch_regions", np.arange(len(record["xy"]))[kept(record)])
    ids = record["pouches"] if name == "pouches" else record["words"][regions]
    shown, sides = record["upright"], np.full(2, 6.0)
    if "grids" in record and (shown := _one_scale(record)).size > 1:
        steps = np.ptp(record["xy"][shown.ravel()], axis=0) / np.maximum(
            np.subtract(shown.shape[::-1], 1), 1
        )
        sides = np.where(steps > 0, steps, steps.max())
    inside = np.isin(regions, shown)
    palette = np.random.default_rng(0).integers(30, 256, (ids.max(initial=0) + 1, 3)).tolist()
    for region, own in zip(regions[inside], ids[inside], strict=True):
        panel.box(record["xy"][region], sides, (*palette[own], 150))
    panel.title = name.capitalize()
    panel.caption = f"One colour for each of {len(set(ids[inside])):,} {name}."
