"""Every preset through every interface, on few images and many, small and large."""

from pathlib import Path

from benchmarks import derived
from benchmarks.pages import markdown
from benchmarks.processes import Workspace, measure
from benchmarks.side_by_side import Tables
from pictolex.models.presets import PRESETS

_ESTIMATOR = """
import pathlib, sys, pictolex
files = sorted(pathlib.Path(sys.argv[2]).glob("*/*"))
labels = [file.parent.name for file in files]
pictolex.ImageClassifier(sys.argv[1]).fit(files[::2], labels[::2]).predict(files[1::2])
"""


def interfaces(data: Path, workspace: Workspace) -> Tables:
    """Whole processes, with empty result caches and compiled kernels."""
    source, folder = data / "caltech101", workspace.folder
    largest = sorted(
        (own.name for own in source.iterdir()),
        key=lambda name: -len(list((source / name).iterdir())),
    )
    inputs = {
        "50 photos of 12 MP, 2 classes": derived.resized(
            source, folder / "photos", largest[:2], 25, 4000
        ),
        "1,000 thumbnails, 100 classes": derived.resized(
            source, folder / "small", largest[:100], 10, 96
        ),
    }
    rows, speeds = [], []
    for title, images in inputs.items():
        image = next(images.glob("*/*.jpg"))
        for preset in PRESETS:
            study, model = (
                {"images": str(images), "split": {"repeats": 1}, "methods": [preset]},
                workspace.out / "models" / preset,
            )
            costs = [workspace.run(study, how) for how in ("snakemake", "run", "train")]
            for command in (
                ("predict", model, image),
                ("predict", model, images),
                ("explain", model, image),
                ("search", model, image),
            ):
                costs.append(measure("pictolex", *command, cwd=folder))
            costs.append(measure("python", "-c", _ESTIMATOR, preset, images))
            rows.append([title, f"`{preset}`", *(f"{cost.seconds:.1f}" for cost in costs)])
            if "thumbnails" in title and preset in ("pouches", "fisher"):
                count = len(list(source.glob("*/*")))
                cost = measure(
                    "pictolex", "predict", model, source, "--out", "all.parquet", cwd=folder
                )
                speeds.append([f"`{preset}`", f"{count / cost.seconds:,.0f}"])
    names = [
        "`snakemake`",
        "`run`",
        "`train`",
        "`predict` one",
        "`predict` all",
        "`explain`",
        "`search`",
        "estimator",
    ]
    yield "interfaces", markdown(["input", "preset", *names], rows)
    yield "predict", markdown(["preset", "images a second"], speeds)
