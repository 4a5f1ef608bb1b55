"""Jobs that fit or apply a stage, whichever it is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from pictolex import parquet
from pictolex.models.chain import Driver, blocks_of, connect, is_blank, prefix, read_encodings, verdicts
from pictolex.compute.threads import batches, in_parallel
from pictolex.data.read import UnreadableImage
from pictolex.core.stage import Block, Fitted, Record, Table, Training
from pictolex.workflow.context import Job

_PREDICTION_BATCH = 64


def extract(job: Job) -> None:
    """The features of one shard. Images that cannot be read get no row."""
    driver = driver_of(job, job.details)
    gives = driver.links[0].gives
    describe = driver.from_image(gives)

    def row(image: str, pixels: Any = None) -> Record | None:
        try:
            found = describe({"image": job.image(image) if pixels is None else pixels})
        except UnreadableImage:
            return None
        return {"sha256": image} | {name: found[name] for name in gives}

    images = job.details["files"]
    done = in_parallel(lambda some: list(map(row, some)), batches(images, 8))
    rows = job.progress((row for some in done for row in some if row), len(images))
    # A shard with no readable image still needs its columns, so that all shards open as one table.
    _store(job, driver, rows, like=lambda: row("", np.zeros((1, 1), np.uint8)))


def fit(job: Job) -> None:
    """The last stage's fitted table."""
    driver = driver_of(job, job.details["chains"][""])
    stage, wiring = driver.links[-1]
    before = Driver(driver.links[:-1], driver.fitted, driver.load, driver.stores)
    read = partial(before.read, columns=wiring.fit_needs)
    job.write(
        stage.fit(training_of(job, job.details["among"], driver.tables(wiring.fit_tables), read))
    )


def apply(job: Job) -> None:
    """The last stage's columns, for a split's images or for all that are usable."""
    driver, among = (
        driver_of(job, job.details["chains"][""]),
        job.read(job.details["among"]).columns,
    )
    images = sorted(
        among["sha256"][among["status"] == "ok"] if "status" in among else among["sha256"]
    )
    _store(job, driver, job.progress(driver.read(images, driver.links[-1].gives), len(images)))


def train(job: Job) -> None:
    """One of the classifier's tables."""
    drivers, blocks = encodings_of(job)
    fitted = {prefix(b) + name: t for b, own in drivers.items() for name, t in own.fitted.items()}
    training = training_of(job, job.details["among"], fitted, partial(read_encodings, drivers))
    job.write(rebuilt(job.details["classifier"]).fit(job.rule, training, blocks))


def predict(job: Job) -> None:
    """Every class's score, and the winner, for each test image."""
    drivers, blocks = encodings_of(job)
    fitted = {rule: job.read(path) for rule, path in job.details["fitted"].items()}
    score = rebuilt(job.details["classifier"]).prepare(fitted, blocks)
    split = job.read(job.details["among"])
    rows = (split.columns["split"] == "test") | job.settings["training_accuracy"]
    columns = {name: values[rows] for name, values in split.columns.items()}

    def judged(records: Sequence[Record]) -> tuple[np.ndarray, list[bool]]:
        return score(records), [is_blank(record, blocks) for record in records]

    records = job.progress(read_encodings(drivers, list(columns["sha256"])), rows.sum())
    parts = in_parallel(judged, batches(records, _PREDICTION_BATCH))
    scores, blank = map(np.concatenate, zip(*parts, strict=True))
    classes, (winners, margins) = split.notes["classes"], verdicts(scores)
    columns |= {"predicted": np.array(classes, object)[winners], "score": margins, "blank": blank}
    columns |= {f"score:{name}": own for name, own in zip(classes, scores.T, strict=True)}
    job.write(
        Table(
            columns, {"classes": classes, "n_train": int(np.sum(split.columns["split"] == "train"))}
        )
    )


def rebuilt(described: dict[str, Any]) -> Any:
    """The stage that `runs.described` described."""
    settings = dict(described)
    module, _, name = settings.pop("stage").partition(":")
    return getattr(import_module(module), name).model_validate(settings)


def encodings_of(job: Job) -> tuple[dict[str, Driver], list[Block]]:
    """Each branch's driver, and all their blocks."""
    drivers = {branch: driver_of(job, chain) for branch, chain in job.details["chains"].items()}
    return drivers, blocks_of({branch: driver.links for branch, driver in drivers.items()})


def training_of(job: Job, split_path: str, fitted: Fitted, read: Any) -> Training:
    """The training side of a split."""
    split = job.read(split_path)
    own = {name: v[split.columns["split"] == "train"] for name, v in split.columns.items()}
    return Training.of(
        own["sha256"], own["label"], own["group"], tuple(split.notes["seed"]), fitted,
        lambda images: job.progress(read(images), len(images)),
    )  # fmt: skip


def driver_of(job: Job, chain: dict[str, Any]) -> Driver:
    """The driver of a chain as the plan describes it."""
    stores = {
        int(index): partial(parquet.read_records, [job.root / path for path in paths])
        for index, paths in chain["stores"].items()
    }
    fitted = {name: job.read(path) for name, path in chain["tables"].items()}
    return Driver(connect(map(rebuilt, chain["stages"])), fitted, job.image, stores)


def _store(job: Job, driver: Driver, records: Iterable[Record], like: Any = None) -> None:
    tally: Counter[str] = Counter()

    def tallied() -> Iterator[Record]:
        for record in records:
            tally.update(driver.links[-1].stage.tally(record), images=1)
            yield record

    def parts() -> Iterator[dict[str, Any]]:
        yield from parquet.in_groups(tallied())
        if not tally:
            yield parquet.no_rows(like())

    job.write_parts(parts(), lambda: {"tally": tally})
