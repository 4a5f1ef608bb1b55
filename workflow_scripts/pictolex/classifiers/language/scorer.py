"""From class language models to scores that compare across images.

An image's score for a class is the mean, over its words, of

    log((1 - pooling) P(word | context, class) + pooling P(word | context, all classes))

Pooling bounds the harm of one word that a class has never seen. An image with no words scores 0.

Keywords do not compete. Each has a second model, of the images without it, and a word's score is
the difference between the two: the logarithm of a likelihood ratio.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pictolex.classifiers.language.models import ClassModels

Image = Sequence[np.ndarray]
"""An image's sentences."""


class NgramScorer:
    """Class models over a closed vocabulary, `words`.

    With `ratios`, the models without each class follow. With pooling, the last has all classes.
    """

    def __init__(
        self, models: ClassModels, words: np.ndarray, pooling: float, ratios: bool = False
    ) -> None:
        self.models, self.words, self.pooling, self.ratios = models, words, pooling, ratios
        self._renumber = _renumbering(words)

    @classmethod
    def fit(
        cls,
        images: Sequence[Image],
        targets: np.ndarray,
        words: np.ndarray,
        *,
        pooling: float,
        without: np.ndarray | None = None,
        **settings: Any,
    ) -> Self:
        """`targets` is (images, classes). `settings` are the models' order and smoothing.

        For likelihood ratios, `without` marks the images that stand for each class's absence.
        """
        if without is not None:
            targets = np.hstack([targets, without])
        if pooling:
            targets = np.column_stack([targets, np.ones(len(targets), bool)])
        images, (rows, owners) = list(map(_renumbering(words), images)), np.nonzero(targets)
        sentences = [sentence for row in rows for sentence in images[row]]
        owners = np.repeat(owners, [len(images[row]) for row in rows])
        models = ClassModels.fit(
            sentences,
            owners,
            classes=targets.shape[1],
            vocabulary_size=len(words),
            **settings,
        )
        return cls(models, words, pooling, without is not None)

    def __call__(self, image: Image) -> np.ndarray:
        """Each class's mean score of a word."""
        if self.pooling or self.ratios:
            totals = self.word_scores(image).sum(1, np.float64)
        else:
            totals = self.models.log_prob(self._renumber(image)).sum(0)
        return totals / max(1, sum(map(len, image)))

    def score_features(self, image: Image) -> np.ndarray:
        """The image's profile, which calibration learns from: how its words' scores are spread.

        First, how predictable the words are to the classes on average. Then each class's lead over
        that average: its spread, and its mean in each third of the reading order. A word that
        occurs n times counts √n times, so that one repeated texture does not dominate.
        """
        scores, words = self.word_scores(image), np.concatenate([*image, np.empty(0, np.int32)])
        weights = np.bincount(words)[words].astype(np.float32) ** -0.5

        def mean(values: np.ndarray, part: slice = slice(None)) -> np.ndarray:
            return (values[..., part] * weights[part]).sum(-1) / max(weights[part].sum(), 1e-9)

        average = scores.mean(0, keepdims=True)
        leads = scores - average
        spread = np.sqrt(mean(np.square(leads - mean(leads)[:, None])))
        thirds = (slice(len(words) * n // 3, len(words) * (n + 1) // 3) for n in range(3))
        return np.concatenate([mean(average), spread, *(mean(leads, part) for part in thirds)])

    def word_scores(self, image: Image) -> np.ndarray:
        """(classes, words) log-probabilities, or their ratios' logarithms."""
        scores = self.models.word_log_probs(self._renumber(image)).T.astype(np.float32, order="C")
        if self.pooling:
            own, pooled = np.exp(scores[:-1]), np.exp(scores[-1])
            scores = np.log((1 - self.pooling) * own + self.pooling * pooled + 1e-37)
        return np.subtract(*np.split(scores, 2)) if self.ratios else scores

    def to_table(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The n-grams, in the vocabulary's own word numbers, and notes."""
        columns, notes = self.models.to_table()
        columns["words"] = np.append(self.words, -1).astype(np.int32)[columns["words"]]
        dropped = np.setdiff1d(np.arange(self.words[-1] + 1), self.words)
        vocabulary = {"last_word": int(self.words[-1]), "dropped_words": dropped.tolist()}
        return columns, notes | vocabulary | {"pooling": self.pooling, "ratios": self.ratios}

    @classmethod
    def from_table(cls, columns: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> Self:
        """The reverse of `to_table`."""
        words = np.setdiff1d(np.arange(notes["last_word"] + 1), notes["dropped_words"])
        columns = {**columns, "words": _renumbering(words)([columns["words"]])[0]}
        models = ClassModels.from_table(columns, notes)
        return cls(models, words, notes["pooling"], notes.get("ratios", False))


def _renumbering(words: np.ndarray) -> Callable[[Image], Image]:
    """Numbers the sorted `words` from 0 on. The padding -1 stays -1."""
    if words[-1] + 1 == len(words):
        return lambda sentences: sentences
    numbers = np.full(words[-1] + 2, -1, np.int32)
    numbers[words] = np.arange(len(words))
    return lambda sentences: [numbers[sentence] for sentence in sentences]
