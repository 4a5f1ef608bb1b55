"""A fitted method, ready for new images."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pictolex.models.chain import Driver, blocks_of, is_blank, joined, table_name, verdicts
from pictolex.compute.threads import batches, in_parallel, using_threads
from pictolex.core.errors import InputError, MixedModel
from pictolex.data.read import UnreadableImage
from pictolex.models.method import Method
from pictolex.models.folder import MANIFEST, ModelFolder
from pictolex.core.stage import Record, Table
from pictolex.features.extractor import Picture

ImageLike = str | os.PathLike[str] | np.ndarray
_BATCH = 16


class Answer(NamedTuple):
    """What a model makes of one image."""

    image: Any
    status: str
    """`ok`; `blank`, if it gave no features, so the label is only a default; or `unreadable`."""
    reason: str = ""
    scores: np.ndarray | None = None
    predicted: str | None = None
    score: float | None = None
    """The winner's margin over the runner-up."""


class Model:
    """A method's stages and their fitted tables, by the names of the model's files."""

    def __init__(
        self,
        method: Method,
        classes: Sequence[str],
        tables: Mapping[str, Table],
        saved: ModelFolder | None = None,
    ) -> None:
        self.method, self.classes, self.tables, self._saved = method, list(classes), tables, saved
        self.folder = saved and saved.path
        chains = method.chains()
        self.blocks = blocks_of(chains)
        self.drivers = {
            branch: Driver(
                links, {t: tables[table_name(t, branch)] for _, w in links for t in w.tables}
            )
            for branch, links in chains.items()
        }
        self._encoders = {b: d.from_image(d.links[-1].gives) for b, d in self.drivers.items()}
        self.score_records = method.classifier.prepare(tables, self.blocks)

    def __reduce__(self) -> tuple:
        return type(self), (self.method, self.classes, self.tables, self._saved)

    def encode(self, image: ImageLike) -> Record:
        """One image's blocks."""
        shared = {"image": Picture(image)}
        encodings = {branch: encode(shared) for branch, encode in self._encoders.items()}
        record = joined(encodings)
        return {name: record[name] for block in self.blocks for name in block.columns}

    def answers(self, images: Iterable[ImageLike], cores: int | None = None) -> Iterator[Answer]:
        """One answer for each path or array, unreadable ones too, as they come."""
        with using_threads(cores):
            for some in in_parallel(self._answer, batches(images, _BATCH)):
                yield from some

    def decision_function(
        self, images: Iterable[ImageLike], cores: int | None = None
    ) -> np.ndarray:
        """(images, classes) scores. Raises if an image cannot be read."""
        scores = []
        for number, answer in enumerate(self.answers(listed(images), cores)):
            if answer.scores is None:
                name = f"Image {number}" if isinstance(answer.image, np.ndarray) else answer.image
                raise InputError(
                    f"{name} cannot be read: {answer.reason}. Replace it or leave it out."
                )
            scores.append(answer.scores)
        return np.reshape(scores, (-1, len(self.classes)))

    def predict(self, images: Iterable[ImageLike], cores: int | None = None) -> np.ndarray:
        """Each image's label. Raises if an image cannot be read."""
        return np.array(self.classes, object)[self.decision_function(images, cores).argmax(1)]

    def search(self, image: ImageLike, top: int = 10) -> dict[str, np.ndarray]:
        """The columns `rank`, `path`, `label` and `score` of the likest training images."""
        from pictolex.models.search import similarities

        weights = self.tables["training"].notes.get("block_weights", {})
        scores = similarities(self._index, self.blocks, weights, self.encode(image))
        best = np.argsort(-scores, kind="stable")[:top]
        found = {name: self._index.columns[name][best] for name in ("path", "label")}
        return {"rank": np.arange(1, len(best) + 1), **found, "score": scores[best]}

    @cached_property
    def _index(self) -> Table:
        if self._saved is None:
            raise InputError("Only a model from `pictolex train` can search. Train one.")
        index = self._saved.read("search_index")
        self._saved.check_origins({"search_index": index, "training": self.tables["training"]})
        return index

    def _answer(self, images: Sequence[ImageLike]) -> list[Answer]:
        answers, records = [], {}
        for place, image in enumerate(images):
            try:
                records[place] = self.encode(image)
                answers.append(
                    Answer(image, "blank" if is_blank(records[place], self.blocks) else "ok")
                )
            except UnreadableImage as error:
                answers.append(Answer(image, "unreadable", str(error)))
        if records:
            scores = self.score_records(list(records.values()))
            for place, own, winner, margin in zip(records, scores, *verdicts(scores), strict=True):
                answers[place] = answers[place]._replace(
                    scores=own, predicted=self.classes[winner], score=float(margin)
                )
        return answers


def listed(images: Any) -> list[ImageLike]:
    """Images from a list, an array or a one-column table. A lone path counts as a list of one."""
    if isinstance(images, str | os.PathLike):
        return [images]
    if getattr(images, "ndim", 1) == 2:
        if images.shape[1] != 1:
            raise InputError("Give a list of paths or of images, as in [image], not one 2-D array.")
        images = np.asarray(images)[:, 0]
    return list(images)


def load_model(folder: str | os.PathLike[str]) -> Model:
    """Open a folder that `pictolex train` wrote."""
    saved = ModelFolder(folder)
    tables = saved.tables()
    # A trial image meets every check of shapes and types, before any of the user's does.
    trial = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    try:
        model = Model(saved.method, saved.classes, tables, saved)
        scores = model.score_records([model.encode(trial)])
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise MixedModel(f"The tables in {saved.path} do not fit its settings ({error})") from None
    if scores.shape[1] != len(model.classes):
        raise MixedModel(f"{MANIFEST} lists {len(model.classes)} of {scores.shape[1]} classes")
    return model
