"""A fitted method, ready for new images."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pictolex.compute.threads import batches, in_parallel, using_threads
from pictolex.core.errors import InputError, MixedModel
from pictolex.core.records import Columns, Record, Table
from pictolex.core.stage import Mapper, Whereabouts
from pictolex.core.task import Task
from pictolex.data.limits import UnreadableImage
from pictolex.data.read import array_of
from pictolex.features.extractor import Picture
from pictolex.features.file import Vectors
from pictolex.models.chain import Encodings
from pictolex.models.evidence import Evidence, map_shape
from pictolex.models.folder import MANIFEST, ModelFolder
from pictolex.models.method import Method
from pictolex.models.prediction import Predictor
from pictolex.models.stored import TableInMemory

ImageLike = str | os.PathLike[str] | np.ndarray | Image.Image | Picture
NEEDS_RETRAINING = "This model has format version 1. Train it again to get probabilities."
_BATCH = 16


class Answer(NamedTuple):
    """A model's answer for one image."""

    image: Any
    status: str
    """`ok`; `blank`, if it gave no features, so the label is only a default; or `unreadable`."""
    reason: str
    prediction: Record
    """The task's decisions, and every class's `scores`. Empty if the image is unreadable."""


class Model:
    """A method's stages and their fitted tables, by the names of the model's files."""

    def __init__(
        self,
        method: Method,
        task: Task,
        classes: Sequence[str],
        tables: Mapping[str, Table],
        saved: ModelFolder | None = None,
    ) -> None:
        self.method, self.task, self.classes, self.tables = method, task, list(classes), tables
        self.folder, self._saved = saved and saved.path, saved
        self.chains = method.chains()
        for name, (rule, _, branches) in method.model_tables().items():
            for branch in branches:
                self.chains[branch].tables[rule] = TableInMemory(tables[name])
        encodings = Encodings.of(self.chains)
        self.blocks, self._encode = encodings.blocks, encodings.transform()
        self.predictor = Predictor(task, self.classes, method.classifier, tables, self.blocks)

    def __reduce__(self) -> tuple:
        return type(self), (self.method, self.task, self.classes, self.tables, self._saved)

    def encode(self, image: ImageLike) -> Record:
        """One image's blocks."""
        return self._encode({"image": as_picture(image)})

    def answers(
        self, images: Iterable[ImageLike], cores: int | None = None, novelty: bool = False
    ) -> Iterator[Answer]:
        """One answer for each path or array, unreadable ones too, as they come."""
        makers: Any = (self.predictor, self._novelty) if novelty else (self.predictor,)
        with using_threads(cores):
            for some in in_parallel(partial(self._answer, makers), batches(images, _BATCH)):
                yield from some

    def decision_function(
        self, images: Iterable[ImageLike], cores: int | None = None
    ) -> np.ndarray:
        """(images, classes) scores. Raises if an image cannot be read."""
        return np.reshape(self._column("scores", images, cores), (-1, len(self.classes)))

    def predict(self, images: Iterable[ImageLike], cores: int | None = None) -> np.ndarray:
        """Each image's label. Raises if an image cannot be read."""
        return np.array(self._column("predicted", images, cores), object)

    def predict_proba(self, images: Iterable[ImageLike], cores: int | None = None) -> np.ndarray:
        """(images, classes) calibrated probabilities. Raises if an image cannot be read."""
        self.require_probabilities()
        return self.probabilities(self.decision_function(images, cores))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From (images, classes) scores."""
        return self.task.probabilities(scores, self.predictor.calibration)

    def require_probabilities(self) -> None:
        """Raise if the model is too old to have any, or if its task has none."""
        if not self.predictor.calibration:
            raise InputError(NEEDS_RETRAINING)
        self.probabilities(np.zeros((1, len(self.classes))))

    @property
    def has_novelty(self) -> bool:
        """Whether it can tell that an image is like none of its classes."""
        return self.has_table("novelty")

    def has_table(self, name: str) -> bool:
        """Whether it has one of the tables that prediction can do without."""
        return name in self.tables or bool(self._saved and self._saved.has(name))

    def table(self, name: str) -> Table:
        """Such a table, which is only now read from the model's folder."""
        return self._saved.read(name) if self._saved else self.tables[name]

    def novelty(self, images: Iterable[ImageLike], cores: int | None = None) -> np.ndarray:
        """How unlike every class each image is. Known images have mean 0 and deviation 1."""
        return np.array(self._column("novelty", images, cores))

    @cached_property
    def _novelty(self) -> Callable[[Sequence[Record]], Columns]:
        from pictolex.models.novelty import Novelty

        if not self.has_novelty:
            raise InputError("This model has no table of novelty. `pictolex train` makes one.")
        return Novelty(self.table("novelty"), self.blocks)

    def maps(self, image: ImageLike) -> np.ndarray:
        """(classes, rows, columns) over the whole upright image, higher where a class is."""
        if self.task.has_keywords:
            with using_threads(None):
                return self._keyword_maps(as_picture(image))
        return self.task.maps(self.evidence(as_picture(image)))

    def evidence(self, picture: Picture) -> np.ndarray:
        """(classes, rows, columns): each place's share of the scores."""
        pixels, encoded = self.pixels(picture), self.encode(picture)
        shape = map_shape(*pixels.shape[:2])
        with using_threads(None):
            if self._mapper:
                return self._mapper(encoded, shape)
            evidence = self._evidence(picture, encoded, shape) if self._evidence else None
            if evidence is None:
                from pictolex.models.occlusion import occlusion_maps

                evidence = occlusion_maps(self.decision_function, picture, pixels, shape)
        return evidence

    @cached_property
    def _keyword_maps(self) -> Callable[[Picture], np.ndarray]:
        from pictolex.models.keyword_maps import KeywordMaps

        return KeywordMaps(self)

    def pixels(self, picture: Picture) -> np.ndarray:
        """The image in RGB, as the main branch reads it."""
        return self.chains[""].extractor.pixels(picture, colour=True)

    @cached_property
    def _mapper(self) -> Mapper | None:
        return self.method.classifier.mapper(self.tables, self.blocks)

    @cached_property
    def _evidence(self) -> Evidence | None:
        factors = self.method.classifier.factors(self.tables, self.blocks)
        return Evidence(self.chains, self.blocks, factors) if factors else None

    def search(self, image: ImageLike, top: int = 10) -> dict[str, np.ndarray]:
        """The columns `rank`, `path`, `label` and `score` of the likest training images.

        A model of keywords also takes one, or several joined by `;`, in place of the image.
        """
        from pictolex.models.search import asked_keywords, similarities

        if self.task.has_keywords and (asked := asked_keywords(image, self.classes)):
            scores = self.probabilities(self._index.columns["scores"])[:, asked].prod(1)
        else:
            weights = self.tables["training"].notes.get("block_weights", {})
            scores = similarities(self._index, self.blocks, weights, self.encode(image))
        best = np.argsort(-scores, kind="stable")[:top]
        found = {name: self._index.columns[name][best] for name in ("path", "label")}
        if pictures := self._index.columns.get("picture"):
            found["picture"] = [pictures[row] for row in best]
        return {"rank": np.arange(1, len(best) + 1), **found, "score": scores[best]}

    @cached_property
    def _index(self) -> Table:
        if self._saved is None:
            raise InputError("Only a model from `pictolex train` can search. Train one.")
        index = self._saved.read("search_index")
        self._saved.check_origins({"search_index": index, "training": self.tables["training"]})
        return index

    def _column(self, name: str, images: Iterable[ImageLike], cores: int | None) -> list[Any]:
        values = []
        answers = self.answers(listed(images), cores, novelty=name == "novelty")
        for number, (image, _, reason, prediction) in enumerate(answers):
            if not prediction:
                shown = image if isinstance(image, str | os.PathLike) else f"Image {number}"
                raise InputError(f"{shown} cannot be read: {reason}. Replace it or leave it out.")
            values.append(prediction[name])
        return values

    def _answer(
        self, makers: Sequence[Callable[..., Columns]], images: Sequence[ImageLike]
    ) -> list[Answer]:
        answers, records = {}, {}
        for place, image in enumerate(images):
            try:
                records[place] = self.encode(image)
            except UnreadableImage as error:
                answers[place] = Answer(image, "unreadable", str(error), {})
        made = [make(list(records.values())) for make in makers if records]
        columns = {name: values for own in made for name, values in own.items()}
        for row, place in enumerate(records):
            own = {name: values[row] for name, values in columns.items()}
            answers[place] = Answer(images[place], "blank" if own.pop("blank") else "ok", "", own)
        return [answers[place] for place in range(len(images))]


def as_picture(image: ImageLike) -> Picture:
    """An image as stages take it."""
    return image if isinstance(image, Picture) else Picture(image)


def listed(images: Any) -> list[Any]:
    """Images from a list, an array or a one-column table. A lone one counts as a list of one."""
    if isinstance(images, str | os.PathLike | Image.Image):
        images = [images]
    if getattr(images, "ndim", 1) == 2:
        if images.shape[1] != 1:
            raise InputError("Give a list of paths or of images, as in [image], not one 2-D array.")
        images = np.asarray(images)[:, 0]
    return list(map(_loaded, images))


def _loaded(image: ImageLike) -> ImageLike:
    """Pillow reads its files lazily, which is not safe in threads. A failure is reported later."""
    with contextlib.suppress(UnreadableImage):
        return array_of(image) if isinstance(image, Image.Image) else image
    return image


def load_model(
    folder: str | os.PathLike[str],
    *,
    trust_code: bool = False,
    features: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a folder that `pictolex train` wrote.

    A model with `features: function` holds Python code, and opens only with `trust_code`. For one
    with `features: file`, `features` is the table for the new images.
    """
    saved = ModelFolder(folder)
    if not trust_code and any(own.runs_user_code for own in saved.method.extractors):
        raise InputError(
            f"{saved.path} holds Python code, in function.parquet. If you trust whoever made it, "
            "run that code with --trust-code, or with load_model(..., trust_code=True)."
        )
    tables = saved.tables()
    if features:
        tables |= _new_vectors(saved.method, tables, str(features))
    # Scoring a trial image runs every check of the tables' shapes and types.
    try:
        model = Model(saved.method, saved.task, saved.classes, tables, saved)
        scores = model.predictor.score([model.encode(Picture.trial())])
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise MixedModel(f"The tables in {saved.path} do not fit its settings ({error})") from None
    if scores.shape[1] != len(model.classes):
        raise MixedModel(f"{MANIFEST} lists {len(model.classes)} of {scores.shape[1]} classes")
    return model


def _new_vectors(method: Method, tables: Mapping[str, Table], path: str) -> dict[str, Table]:
    """Each `features: file` table, read from another file with the same columns."""
    names = [name for name, own in method.model_tables().items() if own.rule == Vectors.rule]
    if not names:
        raise InputError("This model reads no file of features. Leave out --features.")
    new = {}
    for name in names:
        old = tables[name]
        new[name] = Vectors(path=path, columns=old.notes["columns"]).load(Whereabouts(".", "."))
        if (width := old.columns["vector"].shape[1]) != new[name].columns["vector"].shape[1]:
            raise InputError(f"The rows of {path} must have {width} numbers, as in training.")
    return new
