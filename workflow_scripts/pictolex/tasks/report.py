"""Gathering what the report shows. Every list has a limit, so the page's size has one too."""

import platform
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pictolex import __version__
from pictolex.compute.threads import in_parallel
from pictolex.provenance import LIBRARIES, library_version
from pictolex.report import charts
from pictolex.report.comparison import outcomes, paired_interval
from pictolex.report.gallery import MOST_CLASSES, gallery
from pictolex.report.page import render
from pictolex.report.pictures import thumbnail
from pictolex.report.sweeps import sweep_section
from pictolex.stages.base import Table
from pictolex.tasks.job import Job
from pictolex.tasks.scores import confusions, filter_remarks, recalls
from pictolex.tasks.stages import driver_of, training_of

_MOST_METHODS, _MOST_DETAILED, _MOST_MISTAKES, _MOST_SKIPPED, _MOST_COPIES = 50, 8, 14, 100, 8


def report(job: Job) -> None:
    """One page on the whole study."""
    images, by_method = job.read(job.details["images"]).columns, defaultdict(list)
    summaries = job.notes(job.details["scores"])["summary"]
    for summary, variant in zip(summaries, job.details["variants"], strict=True):
        by_method[summary["method"]].append(summary | variant)
    methods = [max(own, key=lambda result: result["mean"]) for own in by_method.values()]
    methods = sorted(methods, key=lambda result: -result["mean"])[:_MOST_METHODS]
    usable = images["status"] == "ok"
    pixels = np.mean(images["width"][usable].astype(float) * images["height"][usable])

    details: list[dict[str, Any]] = []
    leader = None
    for method in methods:
        shown = ["sha256", "path", "label", "predicted", "score", "split", "group"]
        predictions = [job.read(run["prediction"], shown) for run in method["runs"]]
        own, splits = outcomes(predictions), [run["split"] for run in method["runs"]]
        leader = leader or (own, splits)
        paired = method is not methods[0] and splits == leader[1]
        method["interval"] = paired_interval(own, leader[0]) if paired else None
        method["swept"] = len(by_method[method["method"]]) > 1
        if len(details) < _MOST_DETAILED:
            details.append(method | _details(job, method, predictions, pixels))

    skipped = np.flatnonzero(~usable)
    listed = (images[name][skipped[:_MOST_SKIPPED]] for name in ("path", "status", "reason"))
    page = render(
        methods=methods,
        scale=charts.round_range([value for method in methods for value in method["repeats"]]),
        sweeps={m["method"]: sweep_section(by_method[m["method"]]) for m in methods if m["swept"]},
        details=details,
        usable=int(usable.sum()),
        classes=sorted(Counter(images["label"][usable]).items()),
        skipped={"rows": list(zip(*listed, strict=True)), "all": len(skipped)},
        copies=_near_copies(job, images),
        rules=list(dict.fromkeys(rule for method in details for rule in method["seconds"])),
        versions={"pictolex": __version__, "Python": platform.python_version()}
        | {name: library_version(module) for module, name in LIBRARIES.items()},
    )
    with job.writing() as temporary:
        temporary.write_text(page, "utf-8")


def _details(
    job: Job, method: dict[str, Any], predictions: Sequence[Table], pixels: float
) -> dict[str, Any]:
    names, first = predictions[0].notes["classes"], method["runs"][0]
    counts = np.sum([confusions(table, "test") for table in predictions], axis=0)
    hardest = [
        c for c in np.argsort(recalls(counts), kind="stable")[:MOST_CLASSES] if counts[c].any()
    ]
    drawn = np.arange(len(names)) if len(names) <= MOST_CLASSES else np.sort(hardest)
    seconds: Counter[str] = Counter()
    for path in method["steps"]:
        seconds[Path(path).parent.name] += job.notes(path)["seconds"]
    remarks = list(filter_remarks(job, method["steps"]))
    if blank := method["blank"]:
        remarks.append(
            f"{blank:,} test images gave no features, so their predictions are only a default."
        )
    fitted = job.notes(first["training"])
    training = training_of(job, first["split"], {}, iter)
    return {
        "matrix": charts.confusion_matrix(
            counts[np.ix_(drawn, drawn)], counts[drawn].sum(1), [names[c] for c in drawn]
        ),
        "classes": [_class_row(counts, label, names) for label in hardest],
        "mistakes": list(_mistakes(job, predictions)),
        "gallery": gallery(driver_of(job, method["chain"]), training, pixels),
        "chosen": fitted["chosen"] if fitted.get("tried") else None,
        "remarks": remarks,
        "seconds": seconds,
    }


def _class_row(counts: np.ndarray, label: int, names: Sequence[str]) -> dict[str, Any]:
    shares, claimed = counts[label] / counts[label].sum(), counts[:, label].sum()
    wrong = np.where(np.arange(len(names)) == label, 0, shares)
    return {
        "name": names[label],
        "recall": shares[label],
        "precision": counts[label, label] / claimed if claimed else None,
        "rival": names[int(wrong.argmax())],
        "mistaken": wrong.max(),
    }


def _mistakes(job: Job, predictions: Sequence[Table]) -> Iterator[dict[str, Any]]:
    rows = []
    for columns in (table.columns for table in predictions):
        wrong = np.flatnonzero(
            (columns["label"] != columns["predicted"]) & (columns["split"] == "test")
        )
        surest = wrong[np.argsort(-columns["score"][wrong], kind="stable")[:_MOST_MISTAKES]]
        rows += [{name: values[row] for name, values in columns.items()} for row in surest]
    distinct: dict[str, dict[str, Any]] = {}
    for row in sorted(rows, key=lambda row: -row["score"]):
        distinct.setdefault(row["sha256"], row)
    shown = list(distinct.values())[:_MOST_MISTAKES]
    return in_parallel(lambda row: row | {"picture": thumbnail(job.image(row["sha256"]))}, shown)


def _near_copies(job: Job, images: dict[str, np.ndarray]) -> dict[str, Any]:
    sets = defaultdict(list)
    for row in np.flatnonzero(images["near_copy_of"] != ""):
        sets[images["near_copy_of"][row]].append(row)

    def pictured(rows: list[Any]) -> list[tuple[str, str, str]]:
        of_each_label = {images["label"][row]: row for row in rows}.values()
        return [
            (
                images["path"][row],
                images["label"][row] if images["conflict"][row] else "",
                thumbnail(job.image(images["sha256"][row])),
            )
            for row in list(dict.fromkeys([*of_each_label, *rows]))[:3]
        ]

    ranked = sorted(sets.values(), key=lambda rows: (not images["conflict"][rows[0]], -len(rows)))
    return {"sets": list(in_parallel(pictured, ranked[:_MOST_COPIES])), "all": len(sets)}
