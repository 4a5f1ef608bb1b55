"""Gathering what the report shows. Every list has a limit, so the page's size has one too."""

import platform
from collections import Counter, defaultdict
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from pictolex import __version__
from pictolex.compute.threads import in_parallel
from pictolex.core.provenance import LIBRARIES, library_version
from pictolex.core.records import Columns
from pictolex.core.task import Task
from pictolex.models.chain import Load
from pictolex.models.fitting import training_side
from pictolex.report import charts, classification
from pictolex.report.gallery import gallery
from pictolex.report.page import render
from pictolex.report.pictures import thumbnail
from pictolex.report.results import VariantResults, on_side, stage_remarks
from pictolex.report.sweeps import sweep_section

_MOST_METHODS, _MOST_DETAILED, _MOST_SKIPPED, _MOST_COPIES = 50, 8, 100, 8
_SECTIONS: dict[str, ModuleType] = {"classification": classification}
"""Each task's part of the page: a module with `details` and `lead_interval`, and its template."""


def study_page(
    task: Task,
    variants: Sequence[VariantResults],
    summaries: Sequence[dict[str, Any]],
    images: Columns,
    load: Load,
) -> str:
    """The report as HTML. A swept method is shown in detail at its best point."""
    by_method, section = defaultdict(list), _SECTIONS[task.kind]
    for summary, variant in zip(summaries, variants, strict=True):
        by_method[summary["method"]].append(summary | variant._asdict())
    methods = [max(own, key=lambda result: result["mean"]) for own in by_method.values()]
    methods = sorted(methods, key=lambda result: -result["mean"])[:_MOST_METHODS]
    usable = images["status"] == "ok"
    pixels = np.mean(images["width"][usable].astype(float) * images["height"][usable])

    details: list[dict[str, Any]] = []
    best = None
    for method in methods:
        tables = [run.prediction.load() for run in method["runs"]]
        tested, classes = [on_side(own, "test") for own in tables], tables[0].notes["classes"]
        splits = [run.split for run in method["runs"]]
        best = best or (tested, splits)
        paired = method is not methods[0] and splits == best[1]
        method["interval"] = section.lead_interval(tested, best[0], classes) if paired else None
        method["swept"] = len(by_method[method["method"]]) > 1
        if len(details) < _MOST_DETAILED:
            own = section.details(tested, classes, load)
            details.append(method | own | _details(task, method, load, pixels))

    skipped = np.flatnonzero(~usable)
    listed = (images[name][skipped[:_MOST_SKIPPED]] for name in ("path", "status", "reason"))
    swept = (method["method"] for method in methods if method["swept"])
    return render(
        task=task,
        methods=methods,
        scale=charts.round_range([value for method in methods for value in method["repeats"]]),
        sweeps={name: sweep_section(by_method[name], task.title) for name in swept},
        details=details,
        usable=int(usable.sum()),
        classes=sorted(Counter(images["label"][usable]).items()),
        skipped={"rows": list(zip(*listed, strict=True)), "all": len(skipped)},
        copies=_near_copies(images, load),
        rules=list(dict.fromkeys(rule for method in details for rule in method["seconds"])),
        versions={"pictolex": __version__, "Python": platform.python_version()}
        | {name: library_version(module) for module, name in LIBRARIES.items()},
    )


def _details(task: Task, method: dict[str, Any], load: Load, pixels: float) -> dict[str, Any]:
    """What the page says of a method whatever the task."""
    seconds: Counter[str] = Counter()
    for output in method["outputs"]:
        seconds[output.rule] += output.notes()["seconds"]
    remarks = stage_remarks(method["outputs"])
    if blank := method["blank"]:
        remarks.append(
            f"{blank:,} test images gave no features, so their predictions are a default."
        )
    first = method["runs"][0]
    fitted = first.training.notes()
    return {
        "gallery": gallery(method["chain"], training_side(first.split, task), load, pixels),
        "chosen": fitted["chosen"] if fitted.get("tried") else None,
        "remarks": remarks,
        "seconds": seconds,
    }


def _near_copies(images: Columns, load: Load) -> dict[str, Any]:
    sets = defaultdict(list)
    for row in np.flatnonzero(images["near_copy_of"] != ""):
        sets[images["near_copy_of"][row]].append(row)

    def pictured(rows: list[Any]) -> list[tuple[str, str, str]]:
        """Up to three of a set, with their labels if those conflict."""
        of_each_label = {images["label"][row]: row for row in rows}.values()
        return [
            (
                images["path"][row],
                images["label"][row] if images["conflict"][row] else "",
                thumbnail(load(images["sha256"][row])),
            )
            for row in list(dict.fromkeys([*of_each_label, *rows]))[:3]
        ]

    ranked = sorted(sets.values(), key=lambda rows: (not images["conflict"][rows[0]], -len(rows)))
    return {"sets": list(in_parallel(pictured, ranked[:_MOST_COPIES])), "all": len(sets)}
