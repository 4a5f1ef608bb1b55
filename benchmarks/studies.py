"""Whole studies on two cores: the presets, the pipeline's overheads, and scale."""

from pathlib import Path

from benchmarks import derived
from benchmarks.pages import markdown
from benchmarks.processes import Workspace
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
        cost, disk = workspace.run(study | {"split": split | {"repeats": 1}}), workspace.disk_gb()
        workspace.run(study | {"split": split}, fresh=False)
        return [
            workspace.accuracy()[preset],
            f"{cost.seconds:.0f}",
            f"{cost.total_gb:.1f}",
            f"{disk:.1f}",
        ]

    rows = [
        [f"`{name}`", five[name], *on_caltech101(name, train=30, test=25)] for name in _HAND_CRAFTED
    ]
    rows.append(["`pyramid`, 15 and 15 images", "", *on_caltech101("pyramid", train=15, test=15)])
    rows.append(["`phrases`, order 1", five["phrases-1"], *[""] * 4])
    rows.append(["`sentences`, no filters", five["unfiltered"], *[""] * 4])
    header = ["preset", "caltech5, %", "Caltech-101, %", "seconds", "memory, GB", "disk, GB"]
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


def scale(data: Path, workspace: Workspace) -> Tables:
    """Crops of Caltech-101, grouped by their source, with 70% for training."""
    rows, stages = [], {}
    for preset, count in ("pouches", 10_000), ("pouches", 100_000), ("fisher", 20_000):
        table = derived.crops(data / "caltech101", workspace.folder / str(count), count)
        study = {"images": str(table), "split": {"repeats": 1}, "methods": [preset]}
        cost = workspace.run(study)
        stages[preset] = {
            rule: 1000 * own / count for rule, own in workspace.seconds_by_rule().items()
        }
        again = workspace.run(study, fresh=False).seconds
        figures = (
            f"{cost.seconds:.0f}",
            f"{cost.largest_gb:.1f}",
            f"{workspace.disk_gb():.1f}",
            f"{again:.1f}",
        )
        rows.append([f"`{preset}`", f"{count:,}", workspace.accuracy()[preset], *figures])
    header = [
        "preset",
        "images",
        "accuracy, %",
        "seconds",
        "largest process, GB",
        "disk, GB",
        "rerun, seconds",
    ]
    yield "scale", markdown(header, rows)
    rules = sorted({rule for own in stages.values() for rule in own if own[rule] >= 0.005})
    rows = [
        [rule, *(f"{own[rule]:.2f}" if rule in own else "" for own in stages.values())]
        for rule in rules
    ]
    yield "stages", markdown(["rule", "`pouches`, ms an image", "`fisher`, ms an image"], rows)
