"""How far probabilities, novelty, audits, `rotate` and maps can be trusted, on fixed splits."""

from copy import copy
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.pages import markdown
from benchmarks.processes import Workspace
from benchmarks.side_by_side import Tables
from pictolex import load_model, read_image
from pictolex.models.model import Model

PRESETS = ("deep", "fisher")
SWAPPED, BINS, MAPPED = 0.05, 15, 100


class Trial:
    """One of the tables in `splits/`, and studies of it that share a cache."""

    def __init__(self, data: Path, name: str, workspace: Workspace) -> None:
        self.workspace, self.table = workspace, pd.read_csv(data / "splits" / f"{name}.csv")
        self.table["path"] = [str((data / "splits" / own).resolve()) for own in self.table.path]
        self.tested, self.out = self.table.query("split == 'test'"), workspace.folder / name

    def run(self, how: str, methods: Any, table: pd.DataFrame | None = None) -> None:
        """A command on the table, or on a changed copy."""
        file = self.out.with_suffix(".csv")
        (self.table if table is None else table).to_csv(file, index=False)
        study = {"images": str(file), "out": str(self.out), "split": {"repeats": 1}}
        self.workspace.run(study | {"methods": methods}, how, fresh=False)

    def result(self, name: str) -> pd.DataFrame:
        """A result table."""
        return pd.read_parquet(self.out / f"{name}.parquet")

    def model(self, name: str) -> Model:
        """A model that `train` has made."""
        return load_model(self.out / "models" / name)


def acting(data: Path, workspace: Workspace) -> Tables:
    """A row for each figure, and a column for each preset."""
    names = ("caltech101", "plankton", "solar")
    trials = {name: Trial(data, name, workspace) for name in names}
    columns = {}
    for preset in PRESETS:
        columns[preset] = figures = {}
        for name, trial in trials.items():
            trial.run("run", [preset])
            trial.run("train", [preset])
            error = calibration_error(trial.result("predictions"))
            figures[f"Calibration error, {name}"] = f"{error:.3f}"
            falls = blurring(trial.model(preset), trial.tested)
            figures[f"Fall in score, {name}: highest / random tenth"] = falls
            if name != "solar":
                figures[f"Swaps among the top suspects, {name}, %"] = audit(trial, preset)
        figures |= novelty(trials["caltech101"], preset) | turning(trials["plankton"], preset)
        print(preset, figures, flush=True)
    table = pd.DataFrame(columns).sort_index(
        key=lambda names: names.str.split(",").str[0], kind="stable"
    )
    yield "acting", markdown(["", *(f"`{name}`" for name in PRESETS)], table.itertuples())


def calibration_error(predictions: pd.DataFrame) -> float:
    """The mean gap between probability and accuracy, in bins of equal width."""
    gaps = predictions.probability - (predictions.label == predictions.predicted)
    bins = np.minimum(predictions.probability * BINS // 1, BINS - 1)
    return gaps.groupby(bins).sum().abs().sum() / len(gaps)


def audit(trial: Trial, preset: str) -> str:
    """Some labels become a random other class. As many suspects are looked at."""
    rng, table = np.random.default_rng(0), trial.table.copy()
    classes, numbers = np.unique(table.label, return_inverse=True)
    rows = rng.permutation(len(table))[: round(SWAPPED * len(table))]
    numbers[rows] += rng.integers(1, len(classes), len(rows))
    trial.run("audit", [preset], table.assign(label=classes[numbers % len(classes)]))
    return f"{100 * trial.result('suspects').path[: len(rows)].isin(table.path[rows]).mean():.1f}"


def novelty(trial: Trial, preset: str) -> dict[str, str]:
    """Train on every second class, from the first and then from the second, and test on all."""
    areas, flagged = [], []
    for first in 0, 1:
        known = sorted(set(trial.table.label))[first::2]
        own = copy(trial)
        own.out = trial.out.with_name(f"known-{first}")
        own.run("train", [preset], trial.table[trial.table.label.isin(known)])
        answers = own.model(preset).answers(trial.tested.path, novelty=True)
        rows = pd.DataFrame([answer.prediction for answer in answers])
        is_known = trial.tested.label.isin(known).to_numpy()
        areas.append(f"{roc_auc_score(~is_known, rows.novelty):.3f}")
        flagged.append(f"{100 * rows.unfamiliar[is_known].mean():.1f}")
    return {
        "Novelty, AUROC for the other classes": " and ".join(areas),
        "Novelty, known images that are `unfamiliar`, %": " and ".join(flagged),
    }


def turning(trial: Trial, preset: str) -> dict[str, str]:
    """Accuracy, and the predictions that a quarter turn changes, without and with `rotate`."""
    methods = {preset: None, "turned": {"preset": preset, "rotate": True}}
    trial.run("run", methods)
    trial.run("train", methods)
    accuracy = trial.result("scores").set_index("method").mean_class_accuracy
    rows = trial.result("predictions").set_index("method")
    changed = []
    for name in methods:
        images = (np.rot90(read_image(path, colour=True)) for path in rows.path[name])
        changed.append(np.mean(trial.model(name).predict(images) != rows.predicted[name]))
    return {
        "Turns, accuracy without and with `rotate`, %": " and ".join(
            f"{100 * accuracy[name]:.1f}" for name in methods
        ),
        "Turns, predictions that one changes, %": " and ".join(
            f"{100 * own:.1f}" for own in changed
        ),
    }


def blurring(model: Model, tested: pd.DataFrame) -> str:
    """The mean fall of the predicted class's score when a tenth of the image is blurred.

    The random tenth has the very shape of the highest, and is shifted at random with wrapping.
    """
    rng, falls = np.random.default_rng(0), []
    for path in tested.path.sample(MAPPED, random_state=0):
        image = read_image(path, colour=True)
        before = model.decision_function([image])[0]
        heat = cv2.resize(model.maps(image)[label := before.argmax()], image.shape[1::-1])
        highest = heat >= np.quantile(heat, 0.9)
        shifted = np.roll(highest, rng.integers(heat.shape), (0, 1))
        blurred = cv2.GaussianBlur(image, (0, 0), max(heat.shape) / 30)
        changed = [np.where(mask[..., None], blurred, image) for mask in (highest, shifted)]
        falls.append(before[label] - model.decision_function(changed)[:, label])
    highest, shifted = np.mean(falls, axis=0)
    return f"{highest:.3f} / {shifted:.3f} (**{highest / shifted:.1f}**)"
