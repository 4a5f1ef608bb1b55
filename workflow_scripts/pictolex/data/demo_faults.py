"""The inspection demo's images: trays of nine parts, in MVTec's layout with masks.

Every faulty tray has exactly the parts of a good one, and none is damaged. Only their places are
wrong, so looking at the parts one by one finds little.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

# The corners and the colour of a disc, a square and a triangle.
_PARTS = ((24, (200, 70, 50)), (4, (60, 120, 200)), (3, (225, 195, 70)))
_GOOD_ORDER = (0, 1, 2, 2, 0, 1, 1, 0, 2)
_COUNTS = {"train/good": 60, "test/good": 40, "test/swapped": 15, "test/moved": 15}
_SIDE, _PITCH, _RADIUS = 256, 76, 13
_SHARPER = 3  # Drawn larger and shrunk, for smooth edges.


def draw_fault_demo(folder: Path) -> None:
    """Write train/good, a test folder for each kind of image, and the faults' masks."""
    for seed, (name, count) in enumerate(_COUNTS.items()):
        kind = name.partition("/")[2]
        (folder / name).mkdir(parents=True)
        for number in range(count):
            picture, mask = draw_tray(kind, np.random.default_rng([seed, number]))
            picture.save(folder / name / f"{number:02}.png", compress_level=1)
            if kind != "good":
                (masks := folder / "ground_truth" / kind).mkdir(parents=True, exist_ok=True)
                mask.save(masks / f"{number:02}_mask.png")


def draw_tray(kind: str, rng: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """A tray that is `good`, `swapped` or `moved`, and the mask of its wrong places."""
    places = (np.indices((3, 3)).reshape(2, -1).T[:, ::-1] - 1) * _PITCH + _SIDE / 2
    places += rng.normal(0, 2, 2) + rng.normal(0, 2, places.shape)
    first = rng.integers(len(places))
    wrong = [places[first].copy()] * (kind != "good")
    if kind == "swapped":
        second = rng.choice(np.flatnonzero(np.array(_GOOD_ORDER) != _GOOD_ORDER[first]))
        places[[first, second]] = places[[second, first]]
    elif kind == "moved":
        inwards = np.where(places[first] < _SIDE / 2, 1, -1)
        places[first] += inwards * rng.uniform(0.3, 0.5, 2) * _PITCH
    wrong += [places[first]] * (kind != "good")

    canvas = Image.new("RGB", (_SIDE * _SHARPER,) * 2, (int(rng.integers(200, 225)),) * 3)
    pen = ImageDraw.Draw(canvas)
    for part, centre in zip(_GOOD_ORDER, places, strict=True):
        corners, colour = _PARTS[part]
        circle = (*(centre * _SHARPER), _RADIUS * _SHARPER * (1.3 if part else 1))
        shade = tuple((colour + rng.integers(-10, 11, 3)).tolist())
        pen.regular_polygon(circle, corners, rng.normal(0, 5), fill=shade)
    pixels = np.asarray(canvas.reduce(_SHARPER)) + rng.normal(0, 2, (_SIDE, _SIDE, 1))

    mask = Image.new("L", (_SIDE, _SIDE))
    for centre in wrong:
        ImageDraw.Draw(mask).circle(centre.tolist(), 1.3 * _RADIUS, fill=255)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), mask
