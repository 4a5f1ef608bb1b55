"""Keywords and their maps on MSRC v2, with the split of its table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import pictolex
from benchmarks.pages import DOCS, markdown
from benchmarks.processes import Workspace, measure
from benchmarks.side_by_side import Tables
from pictolex.compute.threads import in_parallel, using_threads
from pictolex.models.presets import PRESETS
from pictolex.parquet import read_notes

_LEARNED_WORDS = {name: PRESETS["peaks"][name] for name in ("features", "pca", "vocabulary")}
_PHRASES = {"preset": "phrases", "join": False, **_LEARNED_WORDS}
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "deep": ("`deep`", {}),
    "fisher": ("`fisher`", {}),
    "ratios": ("Bigrams of learned words", _PHRASES | {"classifier": {"calibrate": False}}),
    "calibrated": ("The same, with `calibrate`", _PHRASES),
}
_METRICS = ["mean_average_precision", "micro_f1", "macro_f1"]


def keywords(data: Path, workspace: Workspace) -> Tables:
    """Each method's scores and maps, and its precision if the keywords are shuffled."""
    table, rows = data / "msrc/labels.csv", []
    shuffled = _shuffled(table, workspace.folder / "shuffled.csv")
    for name, (title, changes) in METHODS.items():
        study = {"images": str(table), "split": {"repeats": 1}, "methods": {name: changes}}
        workspace.run(study)
        figures = _scores(workspace)
        workspace.run(study, "train", fresh=False)
        figures += map_accuracy(pictolex.load_model(workspace.out / "models" / name), table.parent)
        workspace.run(study | {"images": str(shuffled)}, fresh=False)
        figures.append(_scores(workspace)[0])
        rows.append([title, *(f"{100 * own:.1f}" for own in figures)])
        print(*rows[-1], flush=True)
    chance = f"{100 * read_notes(workspace.out / 'scores.parquet')['summary'][0]['guessing']:.1f}"
    header = ["", "mean average precision", "micro F1", "macro F1", "maps: pixels right"]
    header += ["maps: mean over keywords", "mean average precision, shuffled"]
    yield "keywords", markdown(header, [*rows, ["Guessing", *[""] * 5, chance]])


def keywords_speed(data: Path, workspace: Workspace) -> Tables:
    """Whole processes, from an empty cache but with the weights at hand."""
    table = data / "msrc/labels.csv"
    theirs = measure("python", "-m", "benchmarks.keywords_script", table, cwd=DOCS.parent)
    ours = workspace.run({"images": str(table), "split": {"repeats": 1}, "methods": ["deep"]})
    cost = f"{ours.seconds:.1f} (**{theirs.seconds / ours.seconds:.1f}**)"
    rows = [
        ["`deep`", f"{100 * _scores(workspace)[0]:.1f}", cost],
        ["the script", f"{100 * float(theirs.printed.split()[-1]):.1f}", f"{theirs.seconds:.1f}"],
    ]
    yield "keywords-speed", markdown(["", "mean average precision", "seconds (ratio)"], rows)


def map_accuracy(model: Any, folder: Path) -> list[float]:
    """The share of the test images' labelled pixels at which the right map is the strongest.

    It is given over all those pixels, and as a mean over the keywords.
    """
    table, names = pd.read_csv(folder / "labels.csv"), (folder / "classes.txt").read_text().split()
    order, count = [model.classes.index(name) for name in names], len(names)

    def confusions(path: str) -> np.ndarray:
        regions = Image.open(folder / "regions" / f"{Path(path).stem}.png")
        maps = map(Image.fromarray, model.maps(folder / path)[order])
        strongest = np.argmax(
            [own.resize(regions.size, Image.Resampling.BILINEAR) for own in maps], 0
        )
        truth = np.asarray(regions, int) - 1
        return np.bincount((truth * count + strongest)[truth >= 0], minlength=count**2)

    with using_threads(None):
        counts = sum(in_parallel(confusions, table.path[table.split == "test"])).reshape(count, -1)
    return [counts.trace() / counts.sum(), np.mean(counts.diagonal() / counts.sum(1))]


def _scores(workspace: Workspace) -> list[float]:
    return pd.read_parquet(workspace.out / "scores.parquet")[_METRICS].iloc[0].tolist()


def _shuffled(source: Path, target: Path) -> Path:
    """A table whose images have each other's keywords."""
    table = pd.read_csv(source)
    table["labels"] = np.random.default_rng(0).permutation(table.labels)
    table.assign(path=[source.parent / path for path in table.path]).to_csv(target, index=False)
    return target
