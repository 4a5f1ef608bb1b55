"""The picture of `pictolex words`: cards of patches, each under a title."""

import io
import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pictolex.report.canvas import load_matplotlib
from pictolex.report.labels import short_names

_ZOOM, _GAP, _TITLE, _NUMBER, _FONT_SIZE, _WIDTH = 1.5, 6, 26, 64, 15, 1900


class Card(NamedTuple):
    """A title, and some words, each with the JPEG file of its patches."""

    title: str
    words: list[tuple[int, np.ndarray]]


def draw_cards(cards: Sequence[Card]) -> Image.Image:
    """The cards in rows, with each word's number beside its patches."""
    strips = [[(word, _enlarged(file)) for word, file in card.words] for card in cards]
    widest, pitch = np.max([picture.size for own in strips for _, picture in own], axis=0) + _GAP
    width, height = int(max(widest, 240)) + _NUMBER, int(pitch) * max(map(len, strips))
    height += _TITLE * any(card.title for card in cards)
    columns = max(1, min(_WIDTH // width, math.ceil(math.sqrt(len(cards) * height / width))))
    size = columns * width + 2 * _GAP, math.ceil(len(cards) / columns) * height + 2 * _GAP
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    titles = short_names((card.title for card in cards), width // 10)
    for number, (title, own) in enumerate(zip(titles, strips, strict=True)):
        left, top = 2 * _GAP + number % columns * width, _GAP + number // columns * height
        if cards[number].title:
            _write(pen, (left, top + _TITLE / 2), title, "black")
            top += _TITLE
        for row, (word, picture) in enumerate(own):
            page.paste(picture, (left, y := top + row * int(pitch)))
            right, bottom = left + picture.width, y + picture.height
            pen.rectangle((left - 1, y - 1, right, bottom), outline="#cccccc")
            _write(pen, (right + _GAP, (y + bottom) / 2), str(word), "#555555")
    return page


def _enlarged(file: np.ndarray) -> Image.Image:
    with Image.open(io.BytesIO(file.tobytes()), formats=["JPEG"]) as picture:
        return picture.resize((round(picture.width * _ZOOM), round(picture.height * _ZOOM)))


def _write(pen: ImageDraw.ImageDraw, at: tuple[float, float], text: str, colour: str) -> None:
    font = ImageFont.load_default(_FONT_SIZE) if text.isascii() else _font_for(text)
    # Without a font for its letters, a name is spelt in codes, which at least tell names apart.
    shown = text if font else ascii(text)[1:-1]
    pen.text(at, shown, colour, font or ImageFont.load_default(_FONT_SIZE), anchor="lm")


def _font_for(text: str) -> ImageFont.FreeTypeFont | None:
    """A font with all of the text's letters: the one that matplotlib ships, or the system's."""
    load_matplotlib()
    from matplotlib.font_manager import FontEntry, fontManager

    def preference(font: FontEntry) -> tuple:
        return font.name != "DejaVu Sans", font.style != "normal", font.weight != 400, font.fname

    for font in sorted(fontManager.ttflist, key=preference):
        if not font.name.startswith("Last Resort") and _letters(font.fname) >= set(map(ord, text)):
            return ImageFont.truetype(font.fname, _FONT_SIZE)
    return None


@cache
def _letters(file: str) -> set[int]:
    from matplotlib.ft2font import FT2Font

    try:
        return set(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):  # The font was removed after matplotlib listed it.
        return set()
