"""N-gram language models over a closed vocabulary of integer word ids.

A sentence's log-probability is Σ log P(word | the order - 1 words before it). There are no boundary
tokens: the first words use shorter contexts, and an empty sentence scores 0. Logs are natural.
`counting`, `smoothing` and `scoring` each do one step; this module joins them.
"""

from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pictolex.classifiers.language.arpa import write_arpa
from pictolex.classifiers.language.counting import count_ngrams, join_sentences, link, spell
from pictolex.classifiers.language.scoring import Scorer
from pictolex.classifiers.language.smoothing import SMOOTHERS, BackoffModel, smooth
from pictolex.core.errors import InputError, suggest

MAX_ORDER = 10
_MAX_INDEX = np.iinfo(np.int32).max
_PADDING = -1


class ClassModels:
    """One language model for each class, scored together. Threads can share it."""

    def __init__(self, models: list[BackoffModel], smoothing: str, vocabulary_size: int) -> None:
        self.classes = len(models)
        self.order = len(models[0].ngrams)
        self.smoothing = smoothing
        self.vocabulary_size = int(vocabulary_size)
        self._models = models
        self._scorer = Scorer(models, self.vocabulary_size)

    @classmethod
    def fit(
        cls,
        sentences: Iterable[ArrayLike],
        labels: ArrayLike,
        *,
        classes: int,
        order: int,
        smoothing: str,
        vocabulary_size: int,
    ) -> Self:
        """Fit on sentences labelled 0 to `classes` - 1. A class with no words is uniform."""
        _check_settings(order, smoothing, vocabulary_size)
        _check_integer("classes", classes, 1, _MAX_INDEX)
        sentences, labels = list(sentences), np.asarray(labels)
        if labels.shape != (len(sentences),) or not np.isin(labels, np.arange(classes)).all():
            raise InputError(
                f"The labels do not fit the {len(sentences):,} sentences. "
                f"Give each sentence one integer from 0 to {classes - 1}."
            )
        models = []
        for label in range(classes):
            own = [sentences[index] for index in np.flatnonzero(labels == label)]
            ngrams = count_ngrams(own, int(order), int(vocabulary_size))
            models.append(smooth(ngrams, SMOOTHERS[smoothing], int(vocabulary_size)))
        return cls(models, smoothing, vocabulary_size)

    def log_prob(self, sentences: Iterable[ArrayLike]) -> np.ndarray:
        """The (sentences, classes) log-probabilities."""
        return self._scorer.score(*join_sentences(sentences, self.vocabulary_size), per_word=False)

    def word_log_probs(self, sentences: Iterable[ArrayLike]) -> np.ndarray:
        """The (words, classes) log-probabilities of each word after those before it."""
        return self._scorer.score(*join_sentences(sentences, self.vocabulary_size), per_word=True)

    def distributions(self, context: ArrayLike) -> np.ndarray:
        """The (vocabulary_size, classes) probabilities of the word after `context`."""
        history, _ = join_sentences([context], self.vocabulary_size)
        length = min(len(history) + 1, self.order)
        endings = np.empty((self.vocabulary_size, length), np.int32)
        endings[:, :-1] = history[len(history) + 1 - length :]
        endings[:, -1] = np.arange(self.vocabulary_size)
        scores = self._scorer.score(endings.ravel(), np.full(len(endings), length), per_word=True)
        return np.exp(scores[length - 1 :: length])

    def to_table(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Columns with a row for each class and n-gram, and notes that JSON can hold."""
        models = self._models
        sizes = [len(grams) for model in models for grams in model.ngrams]
        class_index, order = np.indices((self.classes, self.order), np.int32).reshape(2, -1)
        words = np.full((sum(sizes), self.order), _PADDING, np.int32)
        for index, block in enumerate(np.split(words, np.cumsum(sizes)[:-1])):
            length = order[index] + 1
            block[:, :length] = spell(models[class_index[index]].ngrams, length)
        columns: dict[str, np.ndarray] = {
            "class_index": np.repeat(class_index, sizes),
            "order": np.repeat(order.astype(np.int8) + 1, sizes),
            "words": words,
            "count": np.concatenate([grams.count for model in models for grams in model.ngrams]),
            "log_probability": np.concatenate([p for m in models for p in m.log_probability]),
            "log_backoff": np.concatenate([b for m in models for b in m.log_backoff]),
        }
        notes = {
            "classes": self.classes,
            "order": self.order,
            "smoothing": self.smoothing,
            "vocabulary_size": self.vocabulary_size,
            "unseen_word_log_probability": [model.log_unseen for model in models],
            "fallback_orders": [list(model.fallback_orders) for model in models],
        }
        return columns, notes

    @classmethod
    def from_table(cls, columns: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> Self:
        """The models that `to_table` gave, whatever the order of the rows."""
        models = []
        for label in range(notes["classes"]):
            own = np.flatnonzero(columns["class_index"] == label)
            orders = columns["order"][own]
            blocks = [own[orders == order] for order in range(1, notes["order"] + 1)]
            spelled = (
                (columns["words"][rows, :order], columns["count"][rows])
                for order, rows in enumerate(blocks, start=1)
            )
            model = BackoffModel(
                link(spelled, notes["vocabulary_size"]),
                [columns["log_probability"][rows] for rows in blocks],
                [columns["log_backoff"][rows] for rows in blocks],
                notes["unseen_word_log_probability"][label],
                notes["fallback_orders"][label],
            )
            models.append(model)
        return cls(models, notes["smoothing"], notes["vocabulary_size"])

    def to_arpa(self, path: str | Path, class_index: int) -> None:
        """Write one class's model as an ARPA file whose words are decimal ids."""
        _check_integer("class_index", class_index, 0, self.classes - 1)
        write_arpa(path, self._models[class_index], self.vocabulary_size)


class NgramModel:
    """A language model of sentences, which are arrays or lists of word ids.

    `order` is 1 to 10, ids are below `vocabulary_size`, and `smoothing` is "linear", "absolute",
    "katz", "witten-bell" or "kneser-ney". Every word has some probability after every context.
    """

    def __init__(
        self, order: int = 3, smoothing: str = "katz", vocabulary_size: int = 6561
    ) -> None:
        _check_settings(order, smoothing, vocabulary_size)
        self.order, self.smoothing, self.vocabulary_size = order, smoothing, vocabulary_size
        self._models: ClassModels | None = None

    def fit(self, sentences: Iterable[ArrayLike]) -> Self:
        """Estimate the model from these sentences alone."""
        sentences = list(sentences)
        self._models = ClassModels.fit(
            sentences,
            np.zeros(len(sentences), int),
            classes=1,
            order=self.order,
            smoothing=self.smoothing,
            vocabulary_size=self.vocabulary_size,
        )
        return self

    def log_prob(self, sentences: Iterable[ArrayLike]) -> np.ndarray:
        """The natural log of each sentence's probability."""
        return self._fitted().log_prob(sentences)[:, 0]

    def distribution(self, context: ArrayLike = ()) -> np.ndarray:
        """Each word's probability after `context`, of which the last `order` - 1 words count."""
        return self._fitted().distributions(context)[:, 0]

    def to_arpa(self, path: str | Path) -> None:
        """Write an ARPA file whose words are decimal ids. Score it without boundary tokens."""
        self._fitted().to_arpa(path, 0)

    def _fitted(self) -> ClassModels:
        if self._models is None:
            raise InputError("The model is not fitted. Call fit(sentences) first.")
        return self._models


def _check_settings(order: int, smoothing: str, vocabulary_size: int) -> None:
    _check_integer("order", order, 1, MAX_ORDER)
    _check_integer("vocabulary_size", vocabulary_size, 1, _MAX_INDEX)
    if not isinstance(smoothing, str) or smoothing not in SMOOTHERS:
        raise InputError(f"Unknown smoothing {smoothing!r}. {suggest(str(smoothing), SMOOTHERS)}")


def _check_integer(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} is {value!r}. Give an integer from {least} to {most:,}.")
