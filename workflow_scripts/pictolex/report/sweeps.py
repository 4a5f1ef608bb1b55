"""Sweeps as curves and tables. Methods that sweep the same setting share a plot."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pictolex.report.charts import MOST_LINES, Point, curves
from pictolex.report.exhibits import Chart, Sheet

Results = Sequence[dict[str, Any]]
"""One method's summaries, each with its `point`, `mean` and `spread`."""
_MOST_ROWS, _MOST_CHARTS = 200, 12


def sweep_charts(sweeps: Mapping[str, Results], title: str) -> dict[str, Chart]:
    """A chart for each numeric setting, or several if one cannot hold all of its lines."""
    numeric = {method: _numeric(results[:_MOST_ROWS]) for method, results in sweeps.items()}
    sharing = Counter(name for own in numeric.values() for name in own)
    plots: dict[str, list[dict[str, list[Point]]]] = defaultdict(lambda: [{}])
    for method, sizes in numeric.items():
        # A method with two settings is drawn against its longest, and any that others sweep too.
        for x in (n for n in sizes if sharing[n] > 1 or n == max(sizes, key=sizes.__getitem__)):
            if len(series := _series(method, sweeps[method][:_MOST_ROWS], x)) <= MOST_LINES:
                if len(plots[x][-1]) + len(series) > MOST_LINES:
                    plots[x].append({})
                plots[x][-1] |= series
    named = [
        (re.sub(r"[^\w.]", "-", f"sweep-{x}") + f"-{number}" * (number > 1), series, x)
        for x, own in plots.items()
        for number, series in enumerate(own, 1)
    ]
    return {name: curves(series, x, title) for name, series, x in named[:_MOST_CHARTS]}


def sweep_table(results: Results, headline: str) -> dict[str, Any]:
    """One method's points as rows, and as a grid if they are all the pairs of two settings."""
    values = _values(results)
    names = list(values)
    table: dict[str, Any] = {"names": names, "rows": results[:_MOST_ROWS]}
    table["sweep"] = Sheet(
        own["point"] | {headline: own["mean"], "standard_deviation": own["spread"]}
        for own in results
    )
    if (
        len(names) == 2
        and len(values[names[0]]) * len(values[names[1]]) == len(results) <= _MOST_ROWS
    ):
        numeric = _numeric(results)
        across, down = sorted(names, key=lambda name: (len(values[name]) > 12, name not in numeric))
        cells = {(r["point"].get(down), r["point"].get(across)): r for r in results}
        rows = [(row, [cells[row, column] for column in values[across]]) for row in values[down]]
        table["grid"] = {"across": across, "down": down, "columns": values[across], "rows": rows}
    return table


def _values(results: Results) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for result in results for name in result["point"])
    return {name: list(dict.fromkeys(r["point"].get(name) for r in results)) for name in names}


def _numeric(results: Results) -> dict[str, int]:
    """The settings that can be an axis, each with its number of values."""
    return {
        name: len(values)
        for name, values in _values(results).items()
        if len(values) > 1 and all(type(value) in (int, float) for value in values)
    }


def _series(method: str, results: Results, x: str) -> dict[str, list[Point]]:
    # If x alone tells the points apart, other settings only vary with it: draw one line.
    tied = len(_values(results)[x]) == len(results)
    series = defaultdict(list)
    for result in results:
        others = [f"{n.rpartition('.')[2]} {v}" for n, v in result["point"].items() if n != x]
        point = Point(result["point"][x], result["mean"], result["spread"] or 0)
        series[method if tied else ", ".join([method, *others])].append(point)
    return series
