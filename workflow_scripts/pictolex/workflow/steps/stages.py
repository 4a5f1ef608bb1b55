"""The steps that fit or apply a stage, whichever stage it is."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.records import Record, Table, is_blank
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

        describe, images = self.step.reader.transform(), self.shard.files

        def row(image: str) -> Record | None:
            try:
                return {"sha256": image} | describe({"image": self.shard.load(image)})
            except UnreadableImage:
                return None

        def example() -> Record:
            return {"sha256": ""} | describe({"image": Picture.trial()})

        rows = context.progress(filter(None, map_in_batches(row, images, 8)), len(images))
        _write_records(context, self.step.stage, rows, example)


@dataclass(frozen=True)
class Apply(_StageStep):
    """A stage's columns, for the images of a split or for all the usable ones."""

    among: Output
    listing: Listing
    step: StoreColumns

    def run(self, context: "Context") -> None:
        rows = self.among.load().columns
        images = sorted(
            rows["sha256"][rows["status"] == "ok"] if "status" in rows else rows["sha256"]
        )
        records = self.step.reader.open(self.listing.open(context.root).load)(images)
        _write_records(context, self.step.stage, context.progress(records, len(images)), dict)


@dataclass(frozen=True)
class Learn(_StageStep):
    """A stage's or a classifier's table, from the training side of a split."""

    task: Task
    split: Output
    listing: Listing
    step: FitStage | FitClassifier

    def run(self, context: "Context") -> None:
        training, files = training_side(self.split, self.task), self.listing.open(context.root)
        context.write(self.step.run(training, files.load, context.progress))


@dataclass(frozen=True)
class Predict(Step):
    """Every class's score, and the decision, for each test image."""

    task: Task
    split: Output
    listing: Listing
    encodings: Encodings
    classifier: Classifier
    tables: dict[str, Output]
    training_accuracy: bool
    masks: str = ""
    """The digest of the masks, if maps are to be scored against any."""

    @property
    def settings(self) -> dict[str, Any]:
        own = self.classifier.model_dump(mode="json")
        return own | {"training_accuracy": self.training_accuracy}

    def run(self, context: "Context") -> None:
        from pictolex.compute.threads import batches, in_parallel

        split = self.split.load()
        classes, sides = split.notes["classes"], split.columns["split"]
        rows = (sides == "test") | self.training_accuracy
        columns = {name: values[rows] for name, values in split.columns.items()}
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
        context.write(
            Table(columns, {"classes": classes, "n_train": int(np.sum(sides == "train"))})
        )


@dataclass(frozen=True)
class Index(Step):
    """Each training image's path, label and encoding, for `pictolex search`."""

    split: Output
    listing: Listing
    encodings: Encodings
    classifier: Classifier | None = None
    """With it and its `tables`, each image's `scores` are kept too."""
    tables: dict[str, Output] = field(default_factory=dict)
    pictured_by: Extractor | None = None
    """If given, the first images also keep a small `picture`, as this extractor sees them."""

    def run(self, context: "Context") -> None:
        from pictolex import parquet
        from pictolex.models.search import Sketcher

        split, blocks = on_side(self.split.load(), "train"), self.encodings.blocks
        blocks = tuple(block for block in blocks if block.form != "grid")  # Too large to keep.
        sketcher = Sketcher.for_images(len(split["path"]), blocks)
        read = self.encodings.open(load := self.listing.open(context.root).load)
        pictures = small_pictures(self.pictured_by, map(load, split["sha256"]))
        records = context.progress(read(list(split["sha256"])), len(split["path"]))
        notes = {"sketch_length": sketcher.length, "blank": 0}
        score = self.classifier and self.classifier.prepare(loaded(self.tables), blocks)

        def rows() -> Iterator[Record]:
            for record, path, label in zip(records, split["path"], split["label"], strict=True):
                notes["blank"] += is_blank(record, blocks)
                row = {"sha256": record["sha256"], "path": path, "label": label} | sketcher(record)
                yield row | next(pictures) | ({"scores": score([record])[0]} if score else {})

        context.write_parts(parquet.in_groups(rows()), lambda: notes)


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
