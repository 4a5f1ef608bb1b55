"""Fitting a method in memory, as the pipeline does on disk."""

import hashlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pictolex.chain import Driver, blocks_of, prefix, read_encodings, storable, table_name
from pictolex.compute.threads import in_parallel
from pictolex.errors import InputError, some
from pictolex.images.catalogue import build_catalogue
from pictolex.images.copies import Examined, examine
from pictolex.images.entry import Entry
from pictolex.images.folds import assign_folds
from pictolex.images.hashes import hash_file
from pictolex.images.read import UnreadableImage
from pictolex.images.shared_range import Member, shared_range
from pictolex.method import Method
from pictolex.model import ImageLike, Model
from pictolex.stages.base import Record, Training

_FOLDS = 5


class Fit(NamedTuple):
    """A model, and the encoded images that its classifier learnt from."""

    model: Model
    training: Training
    rows: np.ndarray
    """Each training image's place among those given."""

    def out_of_fold_scores(self) -> np.ndarray:
        """Each training image's scores from a classifier that saw neither it nor its group."""
        classifier, blocks, training = (
            self.model.method.classifier,
            self.model.blocks,
            self.training,
        )
        folds = assign_folds(training.labels, training.groups, _FOLDS)
        if not folds.any():
            raise InputError("All the images are in one group, so none can be held out. Add more.")
        scores = np.empty((len(training), len(training.classes)))
        for held in (folds == fold for fold in np.unique(folds)):
            rest = training.subset(~held)
            tables = {rule: classifier.fit(rule, rest, blocks) for rule in classifier.fit_rules}
            scores[held] = classifier.prepare(tables, blocks)(list(training.records(held)))
        return scores


def fit_model(
    method: Method,
    images: Sequence[ImageLike],
    labels: Sequence[str],
    groups: Sequence[str],
    seed: int,
) -> Fit:
    """As `pictolex train`, but an image that is given twice counts twice."""
    training, rows, sources = _usable(images, labels, groups, seed)
    members = zip(training.images, training.labels, strict=True)
    method = method.with_pixel_range(
        lambda: shared_range(Member(image, sources[image], str(label)) for image, label in members)
    )
    drivers = {}
    for branch, links in method.chains().items():
        fitted, stores = {}, {}  # type: ignore[var-annotated]
        for index, (stage, wiring) in enumerate(links):
            if wiring.fit_rule:
                before = Driver(links[:index], fitted, sources.__getitem__, stores)
                read = partial(before.read, columns=wiring.fit_needs)
                own = replace(training, fitted=before.tables(wiring.fit_tables), read=read)
                fitted[wiring.fit_rule] = stage.fit(own)
            if index in storable(links):
                driver = Driver(links[: index + 1], fitted, sources.__getitem__, stores)
                records = driver.read(list(training.images), links[index].gives)
                stores[index] = partial(_recall, {record["sha256"]: record for record in records})
        drivers[branch] = Driver(links, fitted, sources.__getitem__, stores)

    every = [
        (branch, name, table) for branch, d in drivers.items() for name, table in d.fitted.items()
    ]
    fitted = {prefix(branch) + name: table for branch, name, table in every}
    training = replace(training, fitted=fitted, read=partial(read_encodings, drivers))
    tables = {table_name(name, branch): table for branch, name, table in every if name != "sample"}
    for rule in method.classifier.fit_rules:
        tables[rule] = method.classifier.fit(rule, training, blocks_of(method.chains()))
    return Fit(Model(method, training.classes, tables), training, rows)


def _recall(
    records: dict[str, Record], images: Sequence[str], columns: Collection[str]
) -> Iterator[Record]:
    return ({name: records[image][name] for name in columns} for image in images)


def _usable(
    images: Sequence[ImageLike], labels: Sequence[str], groups: Sequence[str], seed: int
) -> tuple[Training, np.ndarray, dict[str, ImageLike]]:
    """The readable images, their places among those given, and each one's source by its hash."""
    hashes, findings = zip(*in_parallel(_identify, images), strict=True)
    entries = [
        Entry(f"image {n}", "", *row)
        for n, row in enumerate(zip(labels, [""] * len(labels), groups, strict=True))
    ]
    sources = dict(zip(hashes, images, strict=True))
    examined = dict(zip(hashes, findings, strict=True))
    table = build_catalogue(entries, hashes, examined, sources.__getitem__)
    if len(unreadable := np.flatnonzero(table["status"] == "unreadable").tolist()):
        named = (f"{_name(images[row], row)} ({table['reason'][row]})" for row in unreadable)
        warnings.warn(f"Skipped images that cannot be read: {some(named)}", stacklevel=5)
    rows = np.flatnonzero(table["status"] != "unreadable")
    if set(table["label"][rows]) != set(labels):
        raise InputError(
            "All the images of a class are unreadable. Replace them, or leave the class out."
        )
    rows = rows[np.argsort(table["sha256"][rows], kind="stable")]
    columns = (table[name][rows] for name in ("sha256", "label", "group"))
    return Training.of(*columns, (seed, 0), {}, iter), rows, sources


def _name(image: ImageLike, row: int) -> object:
    return f"image {row}" if isinstance(image, np.ndarray) else image


def _identify(image: ImageLike) -> tuple[str, Examined | str]:
    try:
        found = examine(image)
    except UnreadableImage as error:
        return hashlib.sha256(str(error).encode()).hexdigest(), str(error)
    return found.pixels if isinstance(image, np.ndarray) else hash_file(image), found
