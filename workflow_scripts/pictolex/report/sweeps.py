"""A sweep's results as curves and a table."""

from collections.abc import Sequence
from typing import Any

from pictolex.report.charts import COLOURS, Point, curves

_MOST_ROWS = 200


def sweep_section(results: Sequence[dict[str, Any]], title: str) -> dict[str, Any]:
    """From one method's summaries, each with its `point`, `mean` and `spread`."""
    names = list(dict.fromkeys(name for result in results for name in result["point"]))
    values = {name: list(dict.fromkeys(r["point"].get(name) for r in results)) for name in names}
    numeric = [name for name in names if all(type(v) in (int, float) for v in values[name])]
    section: dict[str, Any] = {"names": names, "rows": results[:_MOST_ROWS], "all": len(results)}
    if (
        len(names) == 2
        and len(values[names[0]]) * len(values[names[1]]) == len(results) <= _MOST_ROWS
    ):
        across, down = sorted(names, key=lambda name: (len(values[name]) > 12, name not in numeric))
        cells = {(r["point"].get(down), r["point"].get(across)): r for r in results}
        rows = [(row, [cells[row, column] for column in values[across]]) for row in values[down]]
        section["grid"] = {"across": across, "down": down, "columns": values[across], "rows": rows}
    if numeric:
        x = max(numeric, key=lambda name: len(values[name]))
        # If x alone tells the points apart, other settings only vary with it: draw one line.
        tied = len(values[x]) == len(results)
        series: dict[str, list[Point]] = {}
        for result in results[:_MOST_ROWS]:
            others = (f"{n.rpartition('.')[2]} {v}" for n, v in result["point"].items() if n != x)
            point = Point(result["point"][x], result["mean"], result["spread"] or 0)
            series.setdefault("" if tied else ", ".join(others), []).append(point)
        if len(values[x]) > 1 and len(series) <= len(COLOURS):
            section["chart"] = curves(series, x, title)
    return section
