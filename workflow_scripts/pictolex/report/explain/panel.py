"""A copy of an image to draw on, and a page of several."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

SIDE = 480
WARM, COOL = np.array([230, 60, 0]), np.array([0, 110, 220])
_GAP, _HEAD, _FOOT = 16, 76, 48
_BAR, _BAR_ROOM = (240, 12), 40
_OPACITY = 170


class Panel:
    """A dimmed, grey copy of the image, whose longer side has `SIDE` pixels."""

    def __init__(self, image: np.ndarray, title: str, dimming: float = 0.35) -> None:
        zoom = SIDE / max(image.shape[:2])
        self.size = [max(1, round(side * zoom)) for side in image.shape[1::-1]]
        grey = ImageOps.grayscale(Image.fromarray(image)).resize(self.size).convert("RGB")
        self.picture = Image.blend(grey, Image.new("RGB", grey.size, "#808080"), dimming)
        self.pen = ImageDraw.Draw(self.picture, "RGBA")
        self.title, self.caption = title, ""
        self.scale: tuple[float, float] | None = None
        """The values at the two ends of its colour bar, if it has one."""

    def show(self, image: Image.Image, room: int = 0) -> None:
        """Replace the grey copy, and leave some white rows below it to draw on."""
        self.picture = Image.new("RGB", (SIDE, image.height + room), "white")
        self.picture.paste(image)
        self.pen = ImageDraw.Draw(self.picture, "RGBA")

    def line(self, points: np.ndarray, colour: Any, width: int = 1) -> None:
        """Join (n, 2) points."""
        self.pen.line((points + 0.5).ravel().tolist(), colour, width)

    def box(self, centre: np.ndarray, sides: Any, colour: Any) -> None:
        """Fill a square, or a box of some width and height."""
        corners = np.rint(centre + 0.5 + np.array([[-0.5], [0.5]]) * sides) - [[0], [1]]
        self.pen.rectangle(np.sort(corners, axis=0).ravel().tolist(), colour)

    def tint(self, values: np.ndarray, low: float, high: float) -> None:
        """Lay a map over the image: red above 0, and blue below."""
        smooth = Image.fromarray(values.astype(np.float32)).resize(
            self.size, Image.Resampling.BICUBIC
        )
        self.scale = low, high
        _paste_tint(self.picture, np.asarray(smooth), self.scale, (0, 0))


def side_by_side(panels: Sequence[Panel], heading: str) -> Image.Image:
    """The panels in a row, each under its title and over its colour bar and caption."""
    height = max(panel.picture.height for panel in panels)
    room = _FOOT + _BAR_ROOM * any(panel.scale for panel in panels)
    font = ImageFont.load_default(22)
    width = max(len(panels) * (SIDE + _GAP) + _GAP, round(font.getlength(heading[:200])) + 2 * _GAP)
    page = Image.new("RGB", (width, _HEAD + height + room), "white")
    pen = ImageDraw.Draw(page)
    pen.text((_GAP, 12), heading[:200], "black", font)
    for number, panel in enumerate(panels):
        left, top = _GAP + number * (SIDE + _GAP), _HEAD + height + 6
        pen.text((left, _HEAD - 24), panel.title, "black", ImageFont.load_default(17))
        page.paste(panel.picture, (left, _HEAD))
        if panel.scale:
            _colour_bar(page, panel.scale, left, top)
            top += _BAR_ROOM - 4
        pen.text((left, top), panel.caption, "#444444", ImageFont.load_default(14))
    return page


def _colour_bar(page: Image.Image, scale: tuple[float, float], left: int, top: int) -> None:
    (width, height), (low, high), pen = _BAR, scale, ImageDraw.Draw(page)
    page.paste("#b0b0b0", (left, top, left + width, top + height))
    _paste_tint(page, np.tile(np.linspace(low, high, width), (height, 1)), scale, (left, top))
    for share, anchor in (0, "la"), (0.5, "ma"), (1, "ra"):
        where, value = (left + share * width, top + height + 1), low + share * (high - low)
        pen.text(where, f"{value:.2g}", "#444444", ImageFont.load_default(13), anchor)


def _paste_tint(
    picture: Image.Image, values: np.ndarray, scale: tuple[float, float], corner: tuple[int, int]
) -> None:
    """Clear at 0, or at the scale's low end if that is above 0."""
    clear = max(scale[0], 0)
    strength = ((values - clear) / (scale[1] - clear or 1)).clip(-1, 1)[..., None]
    strength = strength if scale[0] < 0 else strength.clip(0)
    rgba = np.concatenate([np.where(strength > 0, WARM, COOL), _OPACITY * np.abs(strength)], axis=2)
    layer = Image.fromarray(rgba.astype(np.uint8))
    picture.paste(layer, corner, layer)
