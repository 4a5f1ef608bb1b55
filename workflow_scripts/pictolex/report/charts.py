"""Charts as SVG. All text passes through `markupsafe`, so names stay text."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#000000")
_LABEL_LETTERS = 22


class Point(NamedTuple):
    """An accuracy, 0 to 1, at one value of a setting."""

    x: float
    mean: float
    spread: float


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. `font_size` is written `font-size`."""
    listed = Markup().join(
        Markup(' {}="{}"').format(key.replace("_", "-"), round(v, 1) if isinstance(v, float) else v)
        for key, v in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(
        name, listed, Markup().join(map(Markup.escape, children))
    )


def _svg(
    width: float, height: float, label: str, parts: Sequence[Markup], size: int = 12
) -> Markup:
    return tag(
        "svg", *parts, xmlns="http://www.w3.org/2000/svg", width=width, height=height, role="img",
        viewBox=f"0 0 {width} {height}", aria_label=label, font_family="sans-serif", font_size=size,
    )  # fmt: skip


def _short(name: str) -> str:
    return name if len(name) <= _LABEL_LETTERS else name[: _LABEL_LETTERS - 1] + "…"


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: float(start + (end - start) * (value - low) / ((high - low) or 1))


def round_range(values: Sequence[float]) -> tuple[float, float, float]:
    """Round bounds for some accuracies, and the step between ticks."""
    low, high = max(min(values), 0), min(max(values), 1)
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if high - low <= 6 * step)
    low = min(math.floor(low / step + 1e-9) * step, 1 - step)
    return low, max(math.ceil(high / step - 1e-9) * step, low + step), step


def dots(values: Sequence[float], low: float, high: float) -> Markup:
    """Each repeat as a dot and their mean as a bar, on a line from `low` to `high`."""
    x = _scale(low, high, 6, 214)
    parts = [tag("path", d="M6 10H214M6 6v8M214 6v8", stroke="#bbb")]
    parts += [
        tag("circle", cx=x(v), cy=10, r=3.5, fill=COLOURS[0], opacity="0.4") for v in values[:50]
    ]
    parts.append(
        tag("path", d=f"M{x(float(np.mean(values))):.1f} 1v18", stroke="#111", stroke_width=2)
    )
    return _svg(220, 20, "Accuracy in each repeat", parts)


def curves(series: Mapping[str, Sequence[Point]], x_title: str, y_title: str) -> Markup:
    """Lines with a band of one standard deviation. Values spanning decades get a log axis."""
    points = [point for line in series.values() for point in line]
    xs = sorted({point.x for point in points})
    warp = math.log if xs[0] > 0 and xs[-1] / xs[0] >= 50 else float
    across = _scale(warp(xs[0]), warp(xs[-1]), 66, 480)
    low, high, step = round_range([p.mean + side * p.spread for p in points for side in (-1, 1)])
    y = _scale(low, high, 260, 14)
    width = 510 + (30 + 7 * max(len(name[:40]) for name in series) if any(series) else 0)
    parts = [tag("rect", width=width, height=306, fill="white")]
    for level in np.arange(low, high + step / 2, step):
        parts.append(tag("path", d=f"M56 {y(level):.1f}H490", stroke="#e4e4e4"))
        parts.append(tag("text", f"{level:.0%}", x=50, y=y(level) + 4, text_anchor="end"))
    last = -math.inf
    for value in xs:
        if across(warp(value)) - last > 8 * len(f"{value:g}") + 6:
            last = across(warp(value))
            parts.append(tag("text", f"{value:g}", x=last, y=278, text_anchor="middle"))
    parts.append(tag("text", x_title, x=273, y=298, text_anchor="middle"))
    parts.append(
        tag("text", y_title, transform="translate(12 137)rotate(-90)", text_anchor="middle")
    )
    for index, (name, line) in enumerate(series.items()):
        colour, line = COLOURS[index % len(COLOURS)], sorted(line)

        def path(side: int, line: Sequence[Point] = line) -> list[str]:
            levels = (min(max(p.mean + side * p.spread, low), high) for p in line)
            return [
                f"{across(warp(p.x)):.1f},{y(v):.1f}" for p, v in zip(line, levels, strict=True)
            ]

        band = " ".join(path(1) + path(-1)[::-1])
        parts.append(tag("polygon", points=band, fill=colour, opacity="0.14"))
        parts.append(
            tag("polyline", points=" ".join(path(0)), fill="none", stroke=colour, stroke_width=2)
        )
        parts += [tag("circle", cx=across(warp(p.x)), cy=y(p.mean), r=3, fill=colour) for p in line]
        if name:
            parts.append(tag("path", d=f"M502 {20 + 18 * index}h16", stroke=colour, stroke_width=3))
            parts.append(tag("text", name[:40], x=524, y=24 + 18 * index))
    return _svg(width, 306, f"{y_title} against {x_title}", parts)


def confusion_matrix(counts: np.ndarray, totals: np.ndarray, names: Sequence[str]) -> Markup:
    """Rows are true classes. A cell's shade is its share of the row: blue right, red wrong."""
    size = len(names)
    cell, font = (40, 13) if size <= 12 else (26, 11) if size <= 30 else (11, 10)
    margin = 10 + round(0.6 * font * max(len(_short(name)) for name in names))
    side = margin + size * cell
    rules = "".join(f"M{margin} {at}H{side}M{at} {margin}V{side}" for at in
                    [*range(margin, side, cell * (1 if size <= 30 else 5)), side])  # fmt: skip
    parts = [tag("path", d=rules, stroke="#e4e4e4")]
    for index, name in enumerate(names):
        middle, full = margin + (index + 0.5) * cell + font / 3, tag("title", name)
        parts.append(tag("text", _short(name), full, x=margin - 5, y=middle, text_anchor="end"))
        turned = f"translate({middle:.1f} {margin - 5})rotate(-90)"
        parts.append(tag("text", _short(name), full, transform=turned))
    shares = counts / np.maximum(totals, 1)[:, None]
    for row, column in np.argwhere((shares >= 0.02) | (counts > 0) & (size <= 30)).tolist():
        share, x, y = shares[row, column], margin + column * cell, margin + row * cell
        hint = tag("title", f"{names[row]} → {names[column]}: {share:.0%}")
        # Square roots keep a mistake of a few percent visible.
        shade = share if row == column else math.sqrt(share)
        look = {"fill": COLOURS[row != column], "opacity": f"{max(shade, 0.04):.2f}"}
        parts.append(tag("rect", hint, x=x, y=y, width=cell, height=cell, **look))
        if size <= 30:
            number, ink = (
                f"{100 * share:.0f}" if share > 0.005 else "<1",
                "#fff" if shade > 0.7 else "#111",
            )
            parts.append(tag("text", number, x=x + cell / 2, y=y + cell / 2 + font / 3, fill=ink,
                             text_anchor="middle", pointer_events="none"))  # fmt: skip
    return _svg(side + 2, side + 2, "Confusion matrix", parts, font)
