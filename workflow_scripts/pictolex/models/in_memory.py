"""Fitting a method on a list of images, with nothing written to disk."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.core.errors import InputError, format_list
from pictolex.core.folds import fold_masks
from pictolex.core.stage import Asset, Whereabouts
from pictolex.core.task import Task
from pictolex.core.training import Training
from pictolex.data.catalogue import build_catalogue
from pictolex.data.copies import Examined, examine
from pictolex.data.entry import Entry
from pictolex.data.limits import UnreadableImage
from pictolex.data.shared_range import Member, shared_range
from pictolex.features.extractor import Picture
from pictolex.models.fitting import (
    FitClassifier,
    FitStage,
    StoreColumns,
    classifier_steps,
    fit_method,
)
from pictolex.models.held_out import refitted
from pictolex.models.locator import LOCATOR, fit_locator, patch_reader
from pictolex.models.method import Method
from pictolex.models.model import ImageLike, Model
from pictolex.models.stored import RecordsInMemory, TableInMemory, loaded


class MemoryFit:
    """A method fitted as `pictolex train` would, except that a repeated image counts each time.

    It is its own executor, so it keeps the training images' encodings for as long as it lives.
    """

    def __init__(
        self,
        method: Method,
        task: Task,
        images: Sequence[ImageLike],
        labels: Sequence[str],
        groups: Sequence[str],
        seed: int,
    ) -> None:
        method.check_task(task)
        hashes, findings = zip(*in_parallel(_identify, images), strict=True)
        self._sources: dict[str, Any] = dict(zip(hashes, images, strict=True))
        rows = enumerate(zip(labels, groups, strict=True))
        entries = [Entry(f"image {n}", "", label, "", group) for n, (label, group) in rows]
        examined = dict(zip(hashes, findings, strict=True))
        table = build_catalogue(entries, hashes, examined.__getitem__, self._sources.__getitem__)
        readable = _readable_rows(table, images)
        if task.classes(table["label"][readable]) != task.classes(labels):
            raise InputError("All the images of a class are unreadable. Replace them, or drop it.")
        self.rows = readable[np.argsort(table["sha256"][readable], kind="stable")]
        """Each training image's place among those given."""
        own = [table[name][self.rows] for name in ("sha256", "label", "group")]
        self._training = Training(task, task.classes(labels), own[0], own[1], own[2], (seed, 0))
        self._stored: list[tuple[StoreColumns, RecordsInMemory]] = []
        self._assets: dict[Asset, TableInMemory] = {}

        method = method.completed(method.extractors, Path(), cache(self._pixel_range))
        self._fit = fit_method(method.chains(), method.classifier, self)
        tables = loaded(method.model_tables_of(self._fit))
        if patches := patch_reader(task, self._fit.chains[""]):
            tables[LOCATOR] = fit_locator(replace(self._training, read=patches.open(self._load)))
        self.model = Model(method, task, self._training.classes, tables)

    def load(self, asset: Asset) -> TableInMemory:
        """Load an asset, unless another branch has."""
        if asset not in self._assets:
            where = Whereabouts(".", ".", tuple(self._sources.values()))
            self._assets[asset] = TableInMemory(asset.load(where))
        return self._assets[asset]

    def fit(self, step: FitStage | FitClassifier) -> TableInMemory:
        """Run a step that learns a table."""
        return TableInMemory(step.run(self._training, self._load))

    def store(self, step: StoreColumns, is_fitted: bool) -> RecordsInMemory:
        """Run a step that computes columns, unless another branch has."""
        for earlier, records in self._stored:
            if earlier == step:
                return records
        found = step.reader.open(self._load)(sorted(set(self._training.images)))
        self._stored.append((step, RecordsInMemory({own["sha256"]: own for own in found})))
        return self._stored[-1][1]

    def out_of_fold_scores(self) -> np.ndarray:
        """Each training image's scores from a classifier that saw neither it nor its group."""
        classifier, training = self.model.method.classifier, self._training
        step = classifier_steps(self._fit.chains, classifier)[0]
        folds = fold_masks(training.strata, training.groups)
        equipped = step.equipped(training, self._load)
        return refitted(classifier, equipped, step.reader.blocks, folds).scores

    def _load(self, image: str) -> Picture:
        return Picture(self._sources[image])

    def _pixel_range(self) -> tuple[float, float] | None:
        pairs = zip(self._training.images, self._training.labels, strict=True)
        return shared_range(Member(image, self._sources[image], label) for image, label in pairs)


def _readable_rows(table: dict[str, np.ndarray], images: Sequence[ImageLike]) -> np.ndarray:
    """Warns of the others."""

    def described(row: int) -> str:
        name = images[row] if isinstance(images[row], str | os.PathLike) else f"image {row}"
        return f"{name} ({table['reason'][row]})"

    if unreadable := np.flatnonzero(table["status"] == "unreadable").tolist():
        skipped = format_list(map(described, unreadable))
        warnings.warn(f"Skipped images that cannot be read: {skipped}", stacklevel=5)
    return np.flatnonzero(table["status"] != "unreadable")


def _identify(image: Any) -> tuple[str, Examined | str]:
    """The hash of a file's bytes or an array's pixels, and what decoding tells or why it fails."""
    try:
        if not isinstance(image, str | os.PathLike):
            return (found := examine(image)).pixels, found
        data = Path(image).read_bytes()
        return hashlib.sha256(data).hexdigest(), examine(data)
    except (UnreadableImage, OSError) as error:
        reason = str(getattr(error, "strerror", None) or error)
        return hashlib.sha256(reason.encode()).hexdigest(), reason
