"""Every task and preset through every interface, on few large images and on many small ones."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import derived
from benchmarks.pages import markdown
from benchmarks.processes import Workspace, measure
from benchmarks.side_by_side import Tables

_PRESETS = {
    "classification": (
        *("bow", "pouches", "sentences", "tfidf", "phrases", "pyramid", "fisher"),
        *("embedding", "deep", "hybrid"),
    ),
    "multilabel": ("fisher", "deep"),
    "anomaly": ("anomaly-classic", "anomaly"),
}
_INTERFACES = ("`run`", "`train`", "`labels`", "`audit`", "`predict` one", "`predict` all")
_ESTIMATOR = """
import pathlib, sys, pictolex
files = sorted(pathlib.Path(sys.argv[2]).glob("*/*"))
labels = [file.parent.name for file in files]
pictolex.ImageClassifier(sys.argv[1]).fit(files[::2], labels[::2]).predict(files[1::2])
"""


def interfaces(data: Path, workspace: Workspace) -> Tables:
    """Whole processes. `run` starts from an empty cache, and the others from what it left."""
    source, folder = data / "caltech101", workspace.folder
    sizes = {own.name: len(list(own.iterdir())) for own in source.iterdir()}
    largest = sorted(sizes, key=lambda name: -sizes[name])
    inputs = {
        "30 photos of 12 MP": derived.resized(source, folder / "photos", largest[:2], 15, 4000),
        "200 thumbnails": derived.resized(source, folder / "small", largest[:20], 10, 96),
    }
    rows = []
    for title, images in inputs.items():
        for task, study in _studies(images):
            for preset in _PRESETS[task]:
                seconds = _times(workspace, task, study, preset, images)
                rows.append([title, task, f"`{preset}`", *seconds])
                print(*rows[-1], flush=True)
    header = ["input", "task", "preset", *_INTERFACES, "`explain`", "`search`", "estimator"]
    yield "interfaces", markdown(header, rows)


def _studies(images: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each task, a study of the same files."""
    files = sorted(images.glob("*/*.jpg"))
    names = sorted({file.parent.name for file in files})
    yield "classification", {"images": str(images)}
    is_good = {name: number % 2 == 0 for number, name in enumerate(names)}
    tables = {
        "multilabel": ("labels", lambda name: name + ";even" * is_good[name]),
        "anomaly": ("label", lambda name: "good" if is_good[name] else "bad"),
    }
    for task, (column, label) in tables.items():
        with (table := images.with_name(f"{task}.csv")).open("w", newline="") as stream:
            cells = [(file, label(file.parent.name)) for file in files]
            csv.writer(stream).writerows([("path", column), *cells])
        yield task, {"images": str(table)} | ({"normal": "good"} if task == "anomaly" else {})


def _times(
    workspace: Workspace, task: str, study: dict[str, Any], preset: str, images: Path
) -> list[str]:
    study = study | {"split": {"repeats": 1}, "methods": [preset]}
    model, image = workspace.out / "models" / preset, next(images.glob("*/*.jpg"))
    commands = [("predict", image), ("predict", images), ("explain", image), ("search", image)]
    costs = [
        workspace.run(study),
        workspace.run(study, "train", fresh=False),
        workspace.run(study | {"predict": str(images)}, "train", fresh=False),
        task != "anomaly" and workspace.run(study, "audit", fresh=False),
        *(measure("pictolex", name, model, path, cwd=workspace.folder) for name, path in commands),
        task == "classification" and measure("python", "-c", _ESTIMATOR, preset, images),
    ]
    return [f"{cost.seconds:.1f}" if cost else "" for cost in costs]
