"""Gathering what the report shows. Every list has a limit, so the page's size has one too.

All that depends on the task is in a module named after its kind, such as `classification.py`:

- `comparison(methods, sizes)` sets the methods side by side, given each class's number of images.
- `details(tested, load)` describes one method.
- `lead_interval(first, second)` is the 95% interval of one method's lead over another.

The first two return dictionaries, for the macros of the same names in the module's template. The
charts and sheets in them are also saved as files: see `exhibits.py`.
"""

import platform
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from pictolex import __version__
from pictolex.compute.threads import in_parallel
from pictolex.core.provenance import LIBRARIES, library_version
from pictolex.core.records import Columns
from pictolex.core.task import Task
from pictolex.models.chain import Load
from pictolex.models.fitting import training_side
from pictolex.report import charts
from pictolex.report.exhibits import Sheet, files_of
from pictolex.report.gallery import gallery
from pictolex.report.page import render
from pictolex.report.pictures import thumbnail
from pictolex.report.results import (
    PAGE,
    Tested,
    VariantResults,
    mean_pixels,
    section_module,
    stage_remarks,
)
from pictolex.report.sweeps import sweep_charts, sweep_table

_MOST_METHODS, _MOST_DETAILED, _MOST_SKIPPED, _MOST_COPIES = 50, 8, 100, 8


def study_files(
    task: Task,
    variants: Sequence[VariantResults],
    summaries: Sequence[dict[str, Any]],
    images: Columns,
    load: Load,
) -> dict[str, str]:
    """The text of the page, and of each chart and table, by file name.

    A swept method is shown in detail at its best point.
    """
    by_method, section = defaultdict(list), import_module(section_module(task))
    for summary, variant in zip(summaries, variants, strict=True):
        by_method[summary["method"]].append(summary | variant._asdict())
    methods = [max(own, key=lambda result: result["mean"]) for own in by_method.values()]
    methods = sorted(methods, key=lambda result: -result["mean"])[:_MOST_METHODS]
    usable, pixels = images["status"] == "ok", mean_pixels(images)

    details: list[dict[str, Any]] = []
    best, best_splits = Tested.of(methods[0]["runs"]), [run.split for run in methods[0]["runs"]]
    for rank, method in enumerate(methods):
        tested = Tested.of(method["runs"]) if rank else best
        paired = rank and [run.split for run in method["runs"]] == best_splits
        method["interval"] = section.lead_interval(tested, best) if paired else None
        method["swept"] = len(by_method[method["method"]]) > 1
        if rank < _MOST_DETAILED:
            own = section.details(tested, load)
            details.append(method | own | _details(task, method, load, pixels))

    sizes = _class_sizes(task, images["label"][usable])
    # Predictions are large, so they are read again, one method at a time.
    compared = section.comparison((Tested.of(method["runs"]) for method in methods), sizes)
    swept = {own["method"]: by_method[own["method"]] for own in methods if own["swept"]}
    sweeps = {name: sweep_table(results, task.headline) for name, results in swept.items()}
    curves = sweep_charts(swept, task.title)
    overview = {
        "methods": Sheet(_method_row(task, method) for method in methods),
        "repeats": charts.dots({own["method"]: own["repeats"] for own in methods}, task.title),
        "time": Sheet({"method": own["method"], **own["seconds"]} for own in details),
    }
    skipped = np.flatnonzero(~usable)
    listed = (images[name][skipped[:_MOST_SKIPPED]] for name in ("path", "status", "reason"))
    page = render(
        task=task,
        methods=methods,
        repeats=overview["repeats"],
        compared=compared,
        curves=curves,
        sweeps=sweeps,
        details=details,
        usable=int(usable.sum()),
        classes=list(sizes.items()),
        skipped={"rows": list(zip(*listed, strict=True)), "all": len(skipped)},
        copies=_near_copies(images, load),
        rules=list(dict.fromkeys(rule for method in details for rule in method["seconds"])),
        versions={"pictolex": __version__, "Python": platform.python_version()}
        | {name: library_version(module) for module, name in LIBRARIES.items()},
    )
    files = {PAGE: page, **dict(files_of(overview | compared | curves))}
    for name, part in [*sweeps.items(), *((own["method"], own) for own in details)]:
        files.update(files_of(part, f"{name}-"))
    return files


def _class_sizes(task: Task, labels: np.ndarray) -> dict[str, int]:
    distinct, counts = np.unique(labels, return_counts=True)
    classes = task.classes(distinct)
    return dict(zip(classes, (counts @ task.targets(distinct, classes)).tolist(), strict=True))


def _method_row(task: Task, method: dict[str, Any]) -> dict[str, Any]:
    low, high = method["interval"] or (None, None)
    return {
        "method": method["method"],
        task.headline: method["mean"],
        "standard_deviation": method["spread"],
        "n_train": method["n_train"],
        "n_test": method["n_test"],
        "against_best_low": low,
        "against_best_high": high,
    } | method["point"]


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
    fitted, training = first.training.notes(), training_side(first.split, task)
    return {
        "gallery": {} if task.is_one_class else gallery(method["chain"], training, load, pixels),
        "chosen": fitted["chosen"] if fitted.get("tried") else None,
        "divided": method["divided"] and method["divided"].notes()["rows"],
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
