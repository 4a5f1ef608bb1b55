"""The anomaly presets: how good they are, what each check adds, and their cost beside a script."""

from pathlib import Path

import pandas as pd

from benchmarks.pages import DOCS, markdown
from benchmarks.processes import Workspace, measure, with_spread
from benchmarks.side_by_side import Tables

SETS = ("bottles", "toothbrush", "solar-anomaly")
_CHECKS = ("patches", "layout", "counts", "patches, layout")
_PARTS = {
    **{checks.replace(", ", " and "): {"classifier.checks": checks} for checks in _CHECKS},
    "all three, without colour words": {"join": False},
    "all three": {},
}
_FIGURES = {
    "auroc": "AUROC",
    "recall_at_5_percent": "recall at 5% false alarms",
    "recall": "recall at its own threshold",
    "false_alarm_rate": "false alarms there",
    "pixel_auroc": "pixel AUROC",
}


def inspection(data: Path, workspace: Workspace) -> Tables:
    """Both presets with three seeds, and the checks of `anomaly` with the first."""
    presets, parts = [], {name: [name] for name in _PARTS}
    methods = {name: {"preset": "anomaly", **changes} for name, changes in _PARTS.items()}
    for name in SETS:
        study = {"images": str(data / "splits" / f"{name}.csv")}
        workspace.run(study | {"methods": ["anomaly", "anomaly-classic"]})
        for preset, own in _scores(workspace).groupby("method"):
            figures = (with_spread(own[n]) if n in own else "" for n in _FIGURES)
            presets.append([f"`{preset}`", name, *figures])
            print(*presets[-1], sep=" | ", flush=True)
        workspace.run(study | {"methods": methods, "split": {"repeats": 1}}, fresh=False)
        for part, own in _scores(workspace).groupby("method"):
            parts[part].append(with_spread(own.auroc))
    presets.sort(key=lambda row: row[0].strip("`"))
    yield "inspection", markdown(["preset", "set", *_FIGURES.values()], presets)
    yield "inspection-checks", markdown(["checks", *SETS], parts.values())


def inspection_speed(data: Path, workspace: Workspace) -> Tables:
    """Whole processes, from an empty cache but with the weights at hand."""
    rows = []
    for name in SETS:
        table = data / "splits" / f"{name}.csv"
        theirs = measure("python", "-m", "benchmarks.inspection_script", table, cwd=DOCS.parent)
        study = {"images": str(table), "split": {"repeats": 1}, "methods": ["anomaly"]}
        ours = workspace.run(study)
        workspace.run(study, "train", fresh=False)
        model = workspace.out / "models/anomaly"
        size = sum(own.stat().st_size for own in model.iterdir() if own.stem != "network")
        images = [table.parent / path for path in pd.read_csv(table).path]
        labelling = measure("pictolex", "predict", model, *images, "--cores", 2)
        rows.append(
            [
                name,
                f"{100 * float(theirs.printed.split()[-1]):.1f}",
                f"{theirs.seconds:.0f}",
                f"{ours.seconds:.0f} (**{theirs.seconds / ours.seconds:.1f}**)",
                f"{ours.total_gb:.1f}",
                f"{size / 1e6:.0f}",
                f"{len(images) / labelling.seconds:.0f}",
            ]
        )
    header = ["set", "script, AUROC", "script, seconds", "`anomaly`, seconds (ratio)", "memory, GB"]
    header += ["model without its network, MB", "`predict`, images a second"]
    yield "inspection-speed", markdown(header, rows)


def _scores(workspace: Workspace) -> pd.DataFrame:
    return pd.read_parquet(workspace.out / "scores.parquet")
