"""Giving results their readable names, and summing them up on screen."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tabulate import tabulate

from pictolex.errors import visible
from pictolex.files import PARTIAL
from pictolex.pipeline.results import our_links, remove_links, sign
from pictolex.tasks.job import Job
from pictolex.tasks.scores import filter_remarks

_MOST_ROWS = 40


def publish(job: Job) -> None:
    """Copy the tables and the report, and link each run's intermediates."""
    copies = job.details["copies"]
    for path in copies.values():
        if path.endswith(".parquet"):
            job.read(path)  # Checks every page, so that no damage is passed on.
    with tempfile.TemporaryDirectory(PARTIAL, ".", job.root / "cache") as scratch:
        for name, path in copies.items():
            shutil.copyfile(job.root / path, Path(scratch, name))
        # All the old go before any new one comes, so that a crash cannot leave a mixture.
        for name in copies:
            (job.root / name).unlink(missing_ok=True)
        sign(job.root, job.details["signature"])
        _relink(job.root, job.details["links"])
        for name in copies:
            Path(scratch, name).rename(job.root / name)
    steps = (path for variant in job.details["steps"] for path in variant["steps"])
    lines = [
        *_left_out(job, "images.parquet"),
        *filter_remarks(job, steps),
        *_blank(job),
        "",
        _table(job),
        "",
    ]
    print(
        visible("\n".join(lines)),
        f"Results are in {job.root.resolve()}: open report.html.",
        sep="\n",
        flush=True,
    )
    _finish(job)


def publish_models(job: Job) -> None:
    """Make each model a folder that stands on its own."""
    from pictolex.model_folder import save_model

    sign(job.root, job.details["signature"])
    for model in job.details["models"]:
        folder, split = job.root / "models" / model["folder"], job.read(model["split"], ["label"])
        tables = {name: job.root / path for name, path in model["tables"].items()}
        save_model(folder, tables, split.notes["classes"], model["settings"])
        print(f"Trained on {len(split.columns['label']):,} images: {folder.resolve()}")
        if blank := job.notes(model["tables"]["search_index"])["blank"]:
            print(f"{blank:,} of them were blank: too small or plain to give features.")
    print(
        *_left_out(job, f"{(job.root / job.details['images']).resolve()}"),
        "Label new images with: pictolex predict MODEL PATH...",
        sep="\n",
        flush=True,
    )
    _finish(job)


def _finish(job: Job) -> None:
    (job.root / "cache/specs" / f"{job.output.name}.json").unlink()
    job.output.touch()


def _relink(root: Path, links: dict[str, str]) -> None:
    remove_links(root, our_links(root))
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(root / name):
            (root / name).symlink_to("../" * name.count("/") + target)


def _left_out(job: Job, where: str) -> Iterable[str]:
    tally = job.notes(job.details["images"])["tally"]
    if left_out := [f"{tally[s]:,} {s}" for s in ("unreadable", "duplicate") if tally.get(s)]:
        yield f"Files left out: {' and '.join(left_out)}. {where} lists them, with the reasons."
    if tally["near-copy"]:
        yield f"{tally['near-copy']:,} images have near-copies, which stay on one side of a split."
    if tally["unscored"]:
        yield f"{tally['unscored']:,} test images are copies of training images and are not scored."
    if tally["conflict"]:
        yield (
            f"Label conflicts: {tally['conflict']:,} images have a copy under another label. "
            f"See the column conflict of {where}."
        )
    if tally["look-alike"]:
        yield (
            f"{tally['look-alike']:,} images fill their class and cannot be told apart, so they "
            "are split as separate items. If they show one item, the accuracy is too high."
        )


def _blank(job: Job) -> Iterable[str]:
    summary = job.notes(job.details["copies"]["scores.parquet"])["summary"]
    for method in dict.fromkeys(result["method"] for result in summary if result["blank"]):
        count = max(result["blank"] for result in summary if result["method"] == method)
        yield f"{count:,} test images were blank for {method}: no features, so a default label."


def _table(job: Job) -> str:
    summary = job.notes(job.details["copies"]["scores.parquet"])["summary"]
    rows = [_row(job, *pair) for pair in zip(summary, job.details["steps"], strict=True)]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [[f"and {len(rows) - _MOST_ROWS:,} more", "", "", ""]]
    rows.append(["guessing", f"{summary[0]['guessing']:6.1%}", "", ""])
    headers = ["method", "mean per-class accuracy", "worst class", "time"]
    return tabulate(rows, headers, disable_numparse=True, preserve_whitespace=True)


def _row(job: Job, result: dict[str, Any], variant: dict[str, Any]) -> list[str]:
    name = " ".join(
        [
            result["method"],
            *(f"{k.removeprefix('classifier.')}={v}" for k, v in result["point"].items()),
        ]
    )
    spread = "" if result["spread"] is None else f" ± {100 * result['spread']:.1f}"
    seconds = sum(job.notes(path)["seconds"] for path in variant["steps"])
    worst = f"{result['worst_class']} ({result['worst']:.0%})"
    return [name, f"{result['mean']:6.1%}{spread}", worst, f"{seconds:.1f} s"]
