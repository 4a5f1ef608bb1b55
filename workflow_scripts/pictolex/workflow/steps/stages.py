"""The steps that fit or apply a stage, whichever stage it is."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.records import EVERY_IMAGE, Record, Span, Table, is_blank
from pictolex.core.stage import Asset, Classifier, Stage, Whereabouts
from pictolex.core.task import Task
from pictolex.data.limits import UnreadableImage
from pictolex.features.extractor import Extractor, Picture
from pictolex.models.chain import Encodings
from pictolex.models.fitting import FitClassifier, FitStage, StoreColumns, training_side
from pictolex.models.prediction import Predictor
from pictolex.models.small_pictures import small_pictures
from pictolex.models.stored import Output, loaded
from pictolex.report.results import on_side
from pictolex.workflow.jobs import Step
from pictolex.workflow.pixel_scores import PixelCounter
from pictolex.workflow.sources import Listing, Shard

if TYPE_CHECKING:
    from pictolex.workflow.context import Context

_PREDICTION_BATCH = 64


class _StageStep(Step):
    """A job for one step of `fit_method`."""

    step: Any

    @property
    def settings(self) -> dict[str, Any]:
        return self.step.stage.model_dump(mode="json")

    @property
    def decodes(self) -> bool:
        return self.step.reader.needs_image


class _SpanStep(Step):
    """A step that works image by image, and so can be cut into spans."""

    span: Span

    @property
    def is_part(self) -> bool:
        return self.span != EVERY_IMAGE


@dataclass(frozen=True)
class LoadAsset(Step):
    """An asset's table. `identity` is the data set's digest, if the asset depends on it."""

    asset: Asset
    identity: str
    where: Whereabouts = field(compare=False)

    @property
    def settings(self) -> dict[str, Any]:
        return self.asset.model_dump(mode="json")

    def run(self, context: "Context") -> None:
        context.write(self.asset.load(self.where))


@dataclass(frozen=True)
class Extract(_StageStep):
    """The features of one shard. Images that cannot be read get no row."""

    shard: Shard
    step: StoreColumns

    def run(self, context: "Context") -> None:
        from pictolex.compute.threads import map_in_batches

        describe, images = self.step.reader.transform(), self.shard.images
        files = self.shard.listing.open(context.root)

        def row(image: str) -> Record | None:
            try:
                return {"sha256": image} | describe({"image": files.load(image)})
            except UnreadableImage:
                return None

        def example() -> Record:
            return _no_image() | describe({"image": Picture.trial()})

        rows = context.progress(filter(None, map_in_batches(row, images, 8)), len(images))
        _write_records(context, self.step.stage, rows, example)


@dataclass(frozen=True)
class Apply(_StageStep, _SpanStep):
    """A stage's columns for the images of a split, or without one, for all that have features."""

    split: Output | None
    listing: Listing
    step: StoreColumns
    span: Span

    def run(self, context: "Context") -> None:
        stored: Any = self.step.reader.stored
        if self.split:
            images = list(self.split.load(["sha256"], self.span).columns["sha256"])
        else:
            images = stored[0][0].images(self.span)
        records = self.step.reader.open(self.listing.open(context.root).load)(images)
        _write_records(context, self.step.stage, context.progress(records, len(images)), _no_image)


@dataclass(frozen=True)
class Join(Step):
    """The tables of a step's spans as one, with the sum of their tallies."""

    parts: tuple[Output, ...]
    recorded: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return self.recorded

    def run(self, context: "Context") -> None:
        from pictolex import parquet

        notes, tally = {}, Counter[str]()
        for part in self.parts:
            tally.update((notes := part.notes()).get("tally", {}))
        del notes["origin"]
        rows = parquet.read_parts(part.path for part in self.parts)
        context.write_parts(rows, lambda: notes | {"tally": tally})


@dataclass(frozen=True)
class Learn(_StageStep):
    """A stage's or a classifier's table, from the training side of a split."""

    task: Task
    split: Output
    listing: Listing
    step: FitStage | FitClassifier

    @property
    def blocks(self) -> int:
        return len(self.step.reader.blocks) if isinstance(self.step, FitClassifier) else 1

    def run(self, context: "Context") -> None:
        training, files = training_side(self.split, self.task), self.listing.open(context.root)
        context.write(self.step.run(training, files.load, context.progress))


@dataclass(frozen=True)
class Predict(_SpanStep):
    """Every class's score, and the decision, for each test image."""

    task: Task
    split: Output
    listing: Listing
    encodings: Encodings
    classifier: Classifier
    tables: dict[str, Output]
    training_accuracy: bool
    masks: str
    """The digest of the masks, if maps are to be scored against any."""
    span: Span

    @property
    def settings(self) -> dict[str, Any]:
        own = self.classifier.model_dump(mode="json")
        return own | {"training_accuracy": self.training_accuracy}

    def run(self, context: "Context") -> None:
        from pictolex.compute.threads import batches, in_parallel

        split = self.split.load(span=self.span)
        classes, notes = split.notes["classes"], {n: split.notes[n] for n in ("classes", "n_train")}
        rows = (split.columns["split"] == "test") | self.training_accuracy
        columns = {name: values[rows] for name, values in split.columns.items()}
        if not rows.any():
            return context.write(Table(columns, notes))
        tables, blocks = loaded(self.tables), self.encodings.blocks
        predictor: Any = Predictor(self.task, classes, self.classifier, tables, blocks)
        files = self.listing.open(context.root)
        if self.masks and (mapper := self.classifier.mapper(tables, blocks)):
            predictor = PixelCounter(predictor, mapper, files, classes[0])
        read = self.encodings.open(files.load)
        records = context.progress(read(list(columns["sha256"])), rows.sum())
        parts = list(in_parallel(predictor, batches(records, _PREDICTION_BATCH)))
        columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        scores = columns.pop("scores")
        columns |= {f"score:{name}": own for name, own in zip(classes, scores.T, strict=True)}
        context.write(Table(columns, notes))


@dataclass(frozen=True)
class Index(_SpanStep):
    """Each training image's path, label and encoding, for `pictolex search`."""

    split: Output
    listing: Listing
    encodings: Encodings
    span: Span
    classifier: Classifier | None = None
    """With it and its `tables`, each image's `scores` are kept too."""
    tables: dict[str, Output] = field(default_factory=dict)
    pictured_by: Extractor | None = None
    """If given, the first images also keep a small `picture`, as this extractor sees them."""

    def run(self, context: "Context") -> None:
        from pictolex import parquet
        from pictolex.models.search import Sketcher

        table, load = self.split.load(span=self.span), self.listing.open(context.root).load
        split = on_side(table, "train")
        blocks = tuple(own for own in self.encodings.blocks if own.form != "grid")  # Too large.
        sketcher = Sketcher.for_images(table.notes["n_train"], blocks)
        pictured = () if self.span.low else split["sha256"]
        pictures = small_pictures(self.pictured_by, map(load, pictured))
        read = self.encodings.open(load)
        records = context.progress(read(list(split["sha256"])), len(split["path"]))
        score = self.classifier and self.classifier.prepare(loaded(self.tables), blocks)
        tally = {"blank": 0}

        def rows() -> Iterator[Record]:
            for record, path, label in zip(records, split["path"], split["label"], strict=True):
                tally["blank"] += is_blank(record, blocks)
                row = {"sha256": record["sha256"], "path": path, "label": label} | sketcher(record)
                yield row | next(pictures) | ({"scores": score([record])[0]} if score else {})

        parts = parquet.in_groups(rows()) if len(split["path"]) else [parquet.no_rows(_no_image())]
        context.write_parts(parts, lambda: {"sketch_length": sketcher.length, "tally": tally})


@dataclass(frozen=True)
class LearnNovelty(Step):
    """What a model needs to tell that an image is like none of its classes."""

    task: Task
    split: Output
    listing: Listing
    encodings: Encodings

    def run(self, context: "Context") -> None:
        from pictolex.models.novelty import fit_novelty

        read = self.encodings.open(self.listing.open(context.root).load)
        training = replace(training_side(self.split, self.task), read=read)
        context.write(fit_novelty(training, self.encodings.blocks))


def _no_image() -> Record:
    return {"sha256": ""}


def _write_records(
    context: "Context", stage: Stage, records: Iterable[Record], example: Callable[[], Record]
) -> None:
    """A shard with no rows gets the columns of `example`, so that all shards open as one table."""
    from pictolex import parquet

    tally: Counter[str] = Counter()

    def tallied() -> Iterator[Record]:
        for record in records:
            tally.update(stage.tally(record), images=1)
            yield record

    def parts() -> Iterator[dict[str, Any]]:
        yield from parquet.in_groups(tallied())
        if not tally:
            yield parquet.no_rows(example())

    context.write_parts(parts(), lambda: {"tally": tally, "remark": stage.remark})
