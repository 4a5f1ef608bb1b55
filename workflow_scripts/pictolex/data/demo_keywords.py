"""The keyword demo's images: drawn slides of pond water, each with up to three kinds of thing."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pictolex.data.keywords import join_keywords

TABLE = "labels.csv"
_SHARES = {"algae": 0.5, "cells": 0.4, "rods": 0.35, "sand": 0.3, "spirals": 0.15}
KEYWORDS = tuple(_SHARES)
_COLOURS = ((70, 130, 70), (150, 70, 110), (60, 70, 130), (130, 105, 70), (50, 110, 120))
_IMAGES, _WIDTH, _HEIGHT, _RADIUS, _PARTS = 150, 192, 128, 29, 16
_SHARPER = 3  # Drawn larger and shrunk, for smooth edges.


def draw_keyword_demo(folder: Path, count: int = _IMAGES) -> None:
    """Write PNG files, and the table of their keywords."""
    (folder / "slides").mkdir(parents=True)
    with (folder / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "labels"])
        for number in range(count):
            picture, centres = draw_slide(number)
            picture.save(folder / (path := f"slides/{number:03}.png"), compress_level=1)
            table.writerow([path, join_keywords(centres)])


def draw_slide(seed: int) -> tuple[Image.Image, dict[str, np.ndarray]]:
    """A picture, and the x and y of the middle of each keyword's cluster."""
    rng = np.random.default_rng([len(KEYWORDS), seed])
    water = tuple((rng.integers(195, 225) + rng.integers(-8, 8, 3)).tolist())
    canvas = Image.new("RGB", (_WIDTH * _SHARPER, _HEIGHT * _SHARPER), water)
    pen, centres = ImageDraw.Draw(canvas), {}
    chosen = rng.permutation(np.flatnonzero(rng.random(len(KEYWORDS)) < [*_SHARES.values()]))
    for kind, sixth in zip(chosen[:3], rng.permutation(6), strict=False):
        centre = (np.array(divmod(sixth, 2)) + 0.5) * _HEIGHT / 2 + rng.uniform(-5, 5, 2)
        centres[KEYWORDS[kind]] = centre
        colour = tuple((_COLOURS[kind] + rng.integers(-35, 35, 3)).tolist())
        for part in range(_PARTS):
            # A sunflower's spiral fills a disc evenly.
            place = centre + _RADIUS * 0.85 * np.sqrt((part + 0.5) / _PARTS) * _towards(2.4 * part)
            for stroke, width in _strokes(KEYWORDS[kind], rng):
                points = ((place + stroke) * _SHARPER).ravel().tolist()
                pen.line(points, colour, round(width * _SHARPER), "curve")
    pixels = np.asarray(canvas.reduce(_SHARPER)) + rng.normal(0, 3, (_HEIGHT, _WIDTH, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), centres


def _strokes(keyword: str, rng: np.random.Generator) -> list[tuple[np.ndarray, float]]:
    """One thing's lines, as (points, 2) offsets from its middle, and their widths."""
    along, heading = np.linspace(-1, 1, 24)[:, None], rng.uniform(0, 2 * np.pi)
    ahead, aside = _towards(heading), _towards(heading + np.pi / 2)
    if keyword == "algae":
        return [(14 * along * ahead + 3 * np.sin(4 * along) * aside, 1.3)]
    if keyword == "cells":
        return [(5 * _towards(np.pi * along[:, 0]), 1.3), (along * ahead, 2.5)]
    if keyword == "rods":
        return [(4.5 * along * ahead, 3.5)]
    if keyword == "sand":
        return [(grain + along * ahead, 2) for grain in rng.uniform(-6, 6, (7, 2))]
    return [(3.2 * (along + 1) * _towards(heading + 7 * along[:, 0]), 1)]


def _towards(angles: float | np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)
