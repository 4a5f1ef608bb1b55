"""From class language models to scores that compare across images.

An image's evidence for a class is the mean, over its words, of

    log((1 - pooling) P(word | context, class) + pooling P(word | context, all classes))

Pooling bounds the harm of one word that a class has never seen. An image with no words scores 0.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pictolex.classifiers.ngram import ClassModels
from pictolex.compute.threads import in_parallel
from pictolex.images.folds import assign_folds

Image = Sequence[np.ndarray]
"""An image's sentences."""
_FOLDS = 5


class Evidence:
    """Class models over a closed vocabulary, `words`. With pooling, a last model has all classes."""

    def __init__(self, models: ClassModels, words: np.ndarray, pooling: float) -> None:
        self.models, self.words, self.pooling = models, words, pooling
        self._renumber = _renumbering(words)

    @classmethod
    def fit(
        cls,
        images: Sequence[Image],
        labels: np.ndarray,
        classes: int,
        words: np.ndarray,
        *,
        pooling: float,
        **settings: Any,
    ) -> Self:
        """`settings` are the models' order and smoothing."""
        renumber = _renumbering(words)
        sentences = [sentence for image in images for sentence in renumber(image)]
        owners = np.repeat(labels, [len(image) for image in images])
        if pooling:
            sentences, owners = sentences * 2, np.append(owners, np.full(len(owners), classes))
        models = ClassModels.fit(
            sentences,
            owners,
            classes=classes + bool(pooling),
            vocabulary_size=len(words),
            **settings,
        )
        return cls(models, words, pooling)

    def __call__(self, image: Image) -> np.ndarray:
        """One score for each class."""
        sentences = self._renumber(image)
        if not self.pooling:
            return self.models.log_prob(sentences).sum(0) / max(1, sum(map(len, image)))
        probabilities = np.exp(self.models.word_log_probs(sentences).T, dtype=np.float32, order="C")
        mixed = (1 - self.pooling) * probabilities[:-1] + self.pooling * probabilities[-1]
        return np.log(mixed + 1e-37).sum(1, np.float64) / max(1, mixed.shape[1])

    def to_table(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The n-grams, in the vocabulary's own word numbers, and notes."""
        columns, notes = self.models.to_table()
        columns["words"] = np.append(self.words, -1).astype(np.int32)[columns["words"]]
        dropped = np.setdiff1d(np.arange(self.words[-1] + 1), self.words)
        vocabulary = {"last_word": int(self.words[-1]), "dropped_words": dropped.tolist()}
        return columns, notes | vocabulary | {"pooling": self.pooling}

    @classmethod
    def from_table(cls, columns: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> Self:
        """The reverse of `to_table`."""
        words = np.setdiff1d(np.arange(notes["last_word"] + 1), notes["dropped_words"])
        columns = {**columns, "words": _renumbering(words)([columns["words"]])[0]}
        return cls(ClassModels.from_table(columns, notes), words, notes["pooling"])


def _renumbering(words: np.ndarray) -> Callable[[Image], Image]:
    """Numbers the sorted `words` from 0 on. The padding -1 stays -1."""
    if words[-1] + 1 == len(words):
        return lambda sentences: sentences
    numbers = np.full(words[-1] + 2, -1, np.int32)
    numbers[words] = np.arange(len(words))
    return lambda sentences: [numbers[sentence] for sentence in sentences]


def centred(scores: np.ndarray) -> np.ndarray:
    """Scores less their mean over the classes, which only says how predictable the image is."""
    return scores - scores.mean()


def held_out_evidence(
    fit_on: Callable[[np.ndarray], Evidence],
    images: Sequence[Image],
    labels: np.ndarray,
    groups: np.ndarray,
) -> np.ndarray:
    """Each image's centred scores from models that saw neither it nor its group."""
    folds = assign_folds(labels, groups, _FOLDS)

    def one_fold(fold: int) -> list[np.ndarray]:
        evidence = fit_on(np.flatnonzero(folds != fold))
        return [centred(evidence(images[row])) for row in np.flatnonzero(folds == fold)]

    by_fold = [scores for part in in_parallel(one_fold, np.unique(folds)) for scores in part]
    return np.array(by_fold)[np.argsort(np.argsort(folds, kind="stable"))]


def calibration(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(classes, features) weights and a bias for each class, from a balanced logistic regression."""
    from sklearn.linear_model import LogisticRegression

    mean, spread = features.mean(0), features.std() + 1e-9
    fitted = LogisticRegression(class_weight="balanced", max_iter=1000)
    fitted.fit((features - mean) / spread, labels)
    weights, bias = fitted.coef_ / spread, fitted.intercept_
    if len(weights) == 1:
        weights, bias = np.vstack([-weights, weights]) / 2, np.append(-bias, bias) / 2
    return weights, bias - weights @ mean
