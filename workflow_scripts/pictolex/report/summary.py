"""The lines that sum a study up on screen."""

from collections.abc import Iterator, Sequence
from typing import Any

from tabulate import tabulate

from pictolex.core.task import Task
from pictolex.models.stored import Output
from pictolex.report.results import VariantResults, stage_remarks

_MOST_ROWS = 40
_REMARKS = {
    "near-copy": "images have near-copies, which stay on one side of a split.",
    "unscored": "test images are copies of training images, and are not scored.",
    "conflict": "images have a copy under another label. See the column conflict of {where}.",
    "look-alike": "images fill their class and cannot be told apart, so they are split as separate "
    "items. If they show one item, the results look better than they are.",
}


def study_lines(
    task: Task, variants: Sequence[VariantResults], images: Output, scores: Output
) -> Iterator[str]:
    """What was left out, and then the table of methods."""
    summaries = scores.notes()["summary"]
    yield from image_lines(images, "images.parquet")
    yield from stage_remarks(output for variant in variants for output in variant.outputs)
    for method in dict.fromkeys(own["method"] for own in summaries if own["blank"]):
        count = max(own["blank"] for own in summaries if own["method"] == method)
        yield f"{count:,} test images were blank for {method}: no features, so a default answer."
    rows = [_row(*pair) for pair in list(zip(summaries, variants, strict=True))[:_MOST_ROWS]]
    if len(variants) > _MOST_ROWS:
        rows.append([f"and {len(variants) - _MOST_ROWS:,} more", "", "", ""])
    # Splits that leave out different classes have different odds.
    odds = sorted(own["guessing"] for own in summaries)
    ends = dict.fromkeys(f"{chance:.1%}" for chance in (odds[0], odds[-1]))
    rows.append(["guessing", " to ".join(ends).rjust(6), "", ""])
    headers = ["method", task.title, f"worst {task.noun}", "time"]
    yield from ("", tabulate(rows, headers, disable_numparse=True, preserve_whitespace=True), "")


def image_lines(images: Output, where: str) -> Iterator[str]:
    """What became of unreadable images and copies. `where` names the table that lists them."""
    tally = images.notes()["tally"]
    if left_out := [f"{tally[s]:,} {s}" for s in ("unreadable", "duplicate") if tally.get(s)]:
        yield f"Files left out: {' and '.join(left_out)}. {where} lists them, with the reasons."
    for name, remark in _REMARKS.items():
        if tally[name]:
            yield f"{tally[name]:,} {remark.format(where=where)}"


def _row(summary: dict[str, Any], variant: VariantResults) -> list[str]:
    point = (f"{name.removeprefix('classifier.')}={v}" for name, v in summary["point"].items())
    spread = "" if summary["spread"] is None else f" ± {100 * summary['spread']:.1f}"
    seconds = sum(output.notes()["seconds"] for output in variant.outputs)
    return [
        " ".join([summary["method"], *point]),
        f"{summary['mean']:6.1%}{spread}",
        f"{summary['worst_class']} ({summary['worst']:.0%})",
        f"{seconds:.1f} s",
    ]
