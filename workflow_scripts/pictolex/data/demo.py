"""The demo's images: the same three parts in every class, arranged differently.

Every picture has as many discs, squares and triangles as any other. Only their neighbours differ,
so a bag of words has little to go on.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

# Each class is three clusters of discs, squares and triangles, each drawn three times.
CLASSES = {
    "like-with-like": ("dddd", "ssss", "tttt"),
    "discs-apart": ("dddd", "stts", "tsst"),
    "squares-apart": ("ssss", "dttd", "tddt"),
    "triangles-apart": ("tttt", "dssd", "sdds"),
}
_PER_CLASS, _SIDE, _RADIUS, _GAP = 50, 255, 7, 29
_SHARPER = 3  # Drawn larger and shrunk, for smooth edges.


def draw_demo(folder: Path) -> None:
    """Write a folder of PNG files for each class."""
    for seed, (name, clusters) in enumerate(CLASSES.items()):
        (folder / name).mkdir(parents=True)
        for number in range(_PER_CLASS):
            picture = _picture(clusters, np.random.default_rng([seed, number]))
            picture.save(folder / name / f"{number:02}.png", compress_level=1)


def _picture(clusters: tuple[str, ...], rng: np.random.Generator) -> Image.Image:
    canvas = Image.new("L", (_SIDE * _SHARPER,) * 2, int(rng.integers(170, 230)))
    pen = ImageDraw.Draw(canvas)
    for start in rng.uniform(0, _SIDE, (6, 2)):
        line = np.concatenate([start, start + rng.normal(0, 12, 2)]) * _SHARPER
        pen.line(line.tolist(), fill=int(rng.integers(110, 170)), width=_SHARPER)
    for part, centre in _placed(clusters, rng):
        circle = (*(centre * _SHARPER), _RADIUS * _SHARPER * (1.0 if part == "d" else 1.3))
        corners = {"d": 24, "s": 4, "t": 3}[part]
        pen.regular_polygon(circle, corners, rng.normal(0, 3), fill=int(rng.integers(10, 70)))
    pixels = np.asarray(canvas.reduce(_SHARPER)) + rng.normal(0, 2, (_SIDE, _SIDE))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _placed(
    clusters: tuple[str, ...], rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Each cluster is a 2 x 2 block of parts, somewhere in a ninth of the picture."""
    for ninth, cluster in zip(rng.permutation(9), 3 * clusters, strict=True):
        middle = (np.array(divmod(ninth, 3)) + 0.5) * _SIDE / 3 + rng.uniform(-6, 6, 2)
        for place, part in enumerate(cluster):
            yield part, middle + (np.array(divmod(place, 2)) - 0.5) * _GAP + rng.normal(0, 1, 2)
