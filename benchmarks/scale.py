"""Large studies on two cores: their cost, and how much of it a cluster could spread."""

import shutil
from pathlib import Path

from benchmarks import derived
from benchmarks.pages import markdown
from benchmarks.processes import Workspace
from benchmarks.side_by_side import Tables

# The preset, the number of images, and their width.
STUDIES = [
    ("pouches", 100_000, 64),
    ("pouches", 1_000_000, 64),
    ("deep", 20_000, 256),
    ("fisher", 7000, 256),  # Just under the exact solver's limit, where memory peaks.
]
_SPREAD = ("examine", "features", "words", "encoding", "prediction")
_HEADER = ["preset", "images", "seconds", "in shards, %", "largest process, GB", "disk, GB"]


def scale(data: Path, workspace: Workspace) -> Tables:
    """Random parts of Caltech-101's images, with 70% for training."""
    rows, stages = [], {}
    for preset, count, side in STUDIES:
        images = derived.crops(data / "caltech101", workspace.folder / "images", count, side)
        study = {"images": str(images), "split": {"repeats": 1}, "methods": [preset]}
        cost, by_rule = workspace.run(study), workspace.seconds_by_rule()
        again = workspace.run(study, fresh=False)
        stages[preset] = {rule: 1000 * own / count for rule, own in by_rule.items()}
        # A shard has one of the two cores.
        spread = sum(by_rule.get(rule, 0) for rule in _SPREAD) / 2 / cost.seconds
        figures = f"{cost.seconds:.0f}", f"{100 * spread:.0f}", f"{cost.largest_gb:.1f}"
        rerun = f"{workspace.disk_gb():.1f}", f"{again.seconds:.1f}"
        rows.append([f"`{preset}`", f"{count:,} of {side} × {side * 3 // 4}", *figures, *rerun])
        print(*rows[-1], flush=True)
        shutil.rmtree(images)
    yield "scale", markdown([*_HEADER, "rerun, seconds"], rows)
    rules = sorted({rule for own in stages.values() for rule in own if own[rule] >= 0.005})
    rows = [
        [rule, *(f"{own[rule]:.2f}" if rule in own else "" for own in stages.values())]
        for rule in rules
    ]
    yield "stages", markdown(["rule", *(f"`{preset}`" for preset in stages)], rows)
