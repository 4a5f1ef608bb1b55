"""Whole studies on two cores: the presets, and the pipeline's overheads."""

from pathlib import Path

from benchmarks.pages import markdown
from benchmarks.processes import AVX2, Workspace
from benchmarks.side_by_side import Tables
from pictolex.models.changes import build_method
from pictolex.models.presets import PRESETS

_HAND_CRAFTED = [
    name
    for name in PRESETS
    if (method := build_method(name)).features.kind != "network"
    and not method.classifier.is_one_class
]
_ORDERS = {"classifier.order": [1, 2, 3, 4]}
_SMOOTHERS = {"classifier.smoothing": ["linear", "absolute", "katz", "witten-bell", "kneser-ney"]}


def presets(data: Path, workspace: Workspace) -> Tables:
    """Accuracy over three splits, and the cost of the first from an empty cache."""
    others = {"phrases-1": {"preset": "phrases", "classifier": {"order": 1}}}
    others["unfiltered"] = {"preset": "sentences", "noisy_words": False, "redundant_regions": False}
    caltech5 = {"images": str(data / "caltech5"), "split": {"train": 200}}
    workspace.run(caltech5 | {"methods": dict.fromkeys(_HAND_CRAFTED) | others})
    five = workspace.accuracy()

    def on_caltech101(preset: str, **split: int) -> list[str]:
        study = {"images": str(data / "caltech101"), "methods": [preset]}
        first = study | {"split": split | {"repeats": 1}}
        workspace.run(first | {"classes": ["ant", "bass"]}, env=AVX2)  # Compiles the kernels.
        plain = workspace.run(first, env=AVX2)
        cost, disk = workspace.run(first), workspace.disk_gb()
        workspace.run(study | {"split": split}, fresh=False)
        seconds = f"{cost.seconds:.0f}", f"{plain.seconds:.0f}"
        return [workspace.accuracy()[preset], *seconds, f"{cost.total_gb:.1f}", f"{disk:.1f}"]

    rows = [
        [f"`{name}`", five[name], *on_caltech101(name, train=30, test=25)] for name in _HAND_CRAFTED
    ]
    rows.append(["`pyramid`, 15 and 15 images", "", *on_caltech101("pyramid", train=15, test=15)])
    rows.append(["`phrases`, order 1", five["phrases-1"], *[""] * 5])
    rows.append(["`sentences`, no filters", five["unfiltered"], *[""] * 5])
    header = [
        "preset",
        "caltech5, %",
        "Caltech-101, %",
        "seconds",
        "as AVX2",
        "memory, GB",
        "disk, GB",
    ]
    yield "presets", markdown(header, rows)


def pipeline(data: Path, workspace: Workspace) -> Tables:
    """What caching, planning and a second core are worth."""
    five = {"images": str(data / "caltech5"), "split": {"train": 200, "repeats": 1}}
    sweep = five | {"methods": {"sentences": {"sweep": _ORDERS | _SMOOTHERS}}}
    seconds = {
        "caltech5, `sentences` and `tfidf`, one split": workspace.run(
            five | {"methods": ["sentences", "tfidf"]}
        ),
        "then 5 smoothers × 4 orders": workspace.run(sweep, fresh=False),
        "then the same again, with nothing to do": workspace.run(sweep, fresh=False),
    }
    plan = workspace.run(sweep | {"split": {"repeats": 42}}, "run", "--", "-n")
    steps = [line.split()[1] for line in plan.printed.splitlines() if line.startswith("total")][-1]
    seconds[f"planning {int(steps):,} steps with `-n`"] = plan
    study = {
        "images": str(data / "caltech101"),
        "split": {"train": 30, "test": 25},
        "methods": ["pouches"],
    }
    for cores in 1, 2:
        seconds[f"Caltech-101, `pouches`, three splits, `--cores {cores}`"] = workspace.run(
            study, cores=cores
        )
    yield (
        "pipeline",
        markdown(
            ["", "seconds"], ([name, f"{cost.seconds:.1f}"] for name, cost in seconds.items())
        ),
    )
