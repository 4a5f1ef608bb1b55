"""The report's charts. Each comes with its numbers. Shares and accuracies go from 0 to 1."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pictolex.report.canvas import FONT_SIZE, as_svg, canvas
from pictolex.report.exhibits import Chart, Sheet
from pictolex.report.labels import short_names, width_in_ems

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#000000")
_DASHES = ("-", "--")
MOST_LINES = len(COLOURS) * len(_DASHES)
_LEGEND_LETTERS, _MOST_TICKS, _BINS, _MOST_NUMBERED = 44, 8, 40, 30


class Point(NamedTuple):
    """A mean and its standard deviation, at one value of a setting."""

    x: float
    mean: float
    spread: float


def lines(series: Mapping[str, tuple[Any, Any]], x_title: str, y_title: str) -> Chart:
    """One share against another, such as an ROC curve, from each line's x and y values.

    Only the first `MOST_LINES` are drawn.
    """
    names, numbers = short_names(series, _LEGEND_LETTERS)[:MOST_LINES], Sheet()
    with _plot(names) as axes:
        for index, (name, (x, y)) in enumerate(series.items()):
            if index < MOST_LINES:
                axes.plot(x, y, clip_on=False, **_pen(index))
            numbers += [{"line": name, x_title: a, y_title: b} for a, b in zip(x, y, strict=True)]
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(_percent)
        _shares_upwards(axes)
        return Chart(_finish(axes, axes.lines, names, x_title, y_title), numbers)


def curves(series: Mapping[str, Sequence[Point]], x_title: str, y_title: str) -> Chart:
    """Lines with a band of one standard deviation. Values spanning decades get a log axis."""
    names, numbers = short_names(series, _LEGEND_LETTERS), Sheet()
    xs = sorted({point.x for line in series.values() for point in line})
    with _plot(names) as axes:
        for index, (name, line) in enumerate(series.items()):
            x, mean, spread = np.array(sorted(line), float).T
            axes.plot(x, mean, marker="o", markersize=5, clip_on=False, **_pen(index))
            colour = _pen(index)["color"]
            axes.fill_between(x, mean - spread, mean + spread, color=colour, alpha=0.14, lw=0)
            numbers += [
                {"line": name, x_title: p.x, y_title: p.mean, "standard deviation": p.spread}
                for p in sorted(line)
            ]
        if is_log := xs[0] > 0 and xs[-1] / xs[0] >= 50:
            axes.set_xscale("log")
            axes.minorticks_off()
        places = np.log(xs) if is_log else np.array(xs, float)
        if np.diff(places).min(initial=np.inf) * _MOST_TICKS >= np.ptp(places):
            axes.set_xticks(xs)
        axes.xaxis.set_major_formatter("{x:g}")
        _shares_upwards(axes)
        return Chart(_finish(axes, axes.lines, names, x_title, y_title), numbers)


def histograms(
    groups: Mapping[str, np.ndarray], x_title: str, threshold: float | None = None
) -> Chart:
    """How each group's values are distributed, with a dashed line at a threshold."""
    finite = {name: own[np.isfinite(own)] for name, own in groups.items()}
    edges = np.histogram_bin_edges(np.concatenate([*finite.values()]), _BINS)
    names = short_names(groups, _LEGEND_LETTERS) + ["threshold"] * (threshold is not None)
    drawn, numbers = list[Any](), Sheet()
    with _plot(names) as axes:
        for index, (name, values) in enumerate(finite.items()):
            counts, colour = np.histogram(values, edges)[0], _pen(index)["color"]
            shares = counts / max(len(values), 1)
            drawn.append(axes.stairs(shares, edges, fill=True, color=colour, alpha=0.5))
            bins = zip(edges, edges[1:], counts, strict=False)
            numbers += [{"group": name, "from": a, "to": b, "images": n} for a, b, n in bins]
        if threshold is not None:
            drawn.append(axes.axvline(threshold, color="black", linestyle="--"))
        _shares_upwards(axes)
        return Chart(_finish(axes, drawn, names, x_title, "share of the group"), numbers)


def dots(series: Mapping[str, Sequence[float]], x_title: str) -> Chart:
    """A row for each name, with each repeat as a dot and their mean as a bar."""
    names, rows = short_names(series, _LEGEND_LETTERS), np.arange(len(series))
    left = _margin(names)
    with canvas(360, 26 * len(rows), left=left, right=24, top=6, bottom=44) as axes:
        down = np.repeat(rows, [len(own) for own in series.values()])
        across = np.concatenate([*series.values()])
        axes.plot(across, down, "o", color=COLOURS[0], alpha=0.4, markersize=8, clip_on=False)
        means = [np.mean(own) for own in series.values()]
        axes.plot(means, rows, "k|", markersize=18, markeredgewidth=2, clip_on=False)
        axes.set(xlim=_share_limits(axes.get_xlim()), ylim=(len(rows) - 0.5, -0.5), xlabel=x_title)
        axes.set_yticks(rows, names)
        axes.locator_params("x", nbins=5)
        axes.xaxis.set_major_formatter(_percent)
        axes.grid()
        numbers = Sheet(
            {"method": name, "repeat": repeat, x_title: value}
            for name, own in series.items()
            for repeat, value in enumerate(own)
        )
        return Chart(as_svg(axes, f"{x_title} in each repeat"), numbers)


def confusion_matrix(counts: np.ndarray, names: Sequence[str], shown: np.ndarray) -> Chart:
    """Rows are true classes. A cell's shade is its share of the row: blue right, red wrong.

    Only the classes numbered in `shown` are drawn, but the numbers cover all of them.
    """
    size, labels = len(shown), np.array(short_names(names), object)[shown]
    shares = counts[np.ix_(shown, shown)] / np.maximum(counts.sum(1)[shown], 1)[:, None]
    is_right = np.eye(size, dtype=int)
    # Square roots keep a mistake of a few percent visible.
    shades = np.where(is_right, shares, np.sqrt(shares))
    inks = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS[1::-1]])[is_right]
    cell, font = (40, 13) if size <= 12 else (26, 11) if size <= _MOST_NUMBERED else (11, 10)
    side, margin = size * cell, _margin(labels, font)
    with canvas(side, side, left=margin, right=2, top=margin, bottom=2) as axes:
        axes.imshow(np.dstack([inks / 255, shades]), interpolation="none")
        axes.set_axis_off()
        rules = np.append(np.arange(0, size, 1 if size <= _MOST_NUMBERED else 5), size) - 0.5
        for draw in axes.hlines, axes.vlines:
            draw(rules, -0.5, size - 0.5, "#e4e4e4", linewidth=1, clip_on=False)
        # Plain text is several times as quick to draw as ticks.
        style: dict[str, Any] = {"size": font, "va": "center", "rotation_mode": "anchor"}
        for place, label in enumerate(labels):
            axes.text(-0.5 - 5 / cell, place, label, ha="right", **style)
            axes.text(place, -0.5 - 5 / cell, label, rotation=90, **style)
        for row, column in np.argwhere(shares) if size <= _MOST_NUMBERED else ():
            number = f"{100 * shares[row, column]:.0f}" if shares[row, column] > 0.005 else "<1"
            ink = "white" if shades[row, column] > 0.7 else "#111111"
            axes.text(column, row, number, ha="center", color=ink, **style)
        numbers = Sheet(
            {"label": names[row], "predicted": names[column], "count": counts[row, column]}
            for row, column in np.argwhere(counts)
        )
        return Chart(as_svg(axes, "Confusion matrix"), numbers)


def _plot(names: Sequence[str]) -> Any:
    """The usual axes, with room on the right for a legend of these names."""
    right = _margin(names) + 44 if any(names) else 24
    return canvas(340, max(240, 19 * len(names)), left=68, right=right, top=12, bottom=44)


def _finish(axes: "Axes", drawn: Any, names: Sequence[str], x_title: str, y_title: str) -> str:
    axes.set(xlabel=short_names([x_title], 50)[0], ylabel=y_title)
    axes.grid()
    if any(names):
        # Older versions leave a name that starts with an underscore out, so names are set later.
        legend = axes.legend(drawn, ["name"] * len(names), loc="upper left", bbox_to_anchor=(1, 1))
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
    return as_svg(axes, f"{y_title} against {x_title}")


def _margin(names: Any, font: float = FONT_SIZE) -> int:
    return 12 + round(font * max(map(width_in_ems, names)))


def _pen(index: int) -> dict[str, Any]:
    dashes, colour = divmod(index % MOST_LINES, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[dashes], "linewidth": 2}


def _shares_upwards(axes: "Axes") -> None:
    axes.set_ylim(_share_limits(axes.get_ylim()))
    axes.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(_percent)


def _share_limits(limits: tuple[float, float]) -> tuple[float, float]:
    """At least a point further out on each side, but within 0 and 1."""
    return max(limits[0] - 0.01, 0), min(limits[1] + 0.01, 1)


def _percent(share: float, position: float) -> str:
    return f"{round(100 * share, 1):g}%"
