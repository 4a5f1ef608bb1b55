"""The words, pouches and phrases that are most particular to each class."""

from collections.abc import Sequence

import numpy as np


def distinctive_words(
    images: Sequence[np.ndarray], labels: np.ndarray, most: int
) -> dict[int, list[int]]:
    """For each label, the words whose frequency is furthest above that in the other classes.

    Frequencies count by their square roots, so that a word must occur in many images to rank high.
    """
    size = 1 + max(int(words.max(initial=0)) for words in images)
    classes, rows, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.zeros((len(classes), size), np.float32)
    for words, row in zip(images, rows, strict=True):
        present, counts = np.unique(words, return_counts=True)
        means[row, present] += np.sqrt(counts / max(len(words), 1)) / sizes[row]
    leads = means - (means.sum(0) - means) / max(len(classes) - 1, 1)
    return {
        label: [word for word in np.argsort(-lead, kind="stable")[:most].tolist() if lead[word] > 0]
        for label, lead in zip(classes.tolist(), leads, strict=True)
    }


def distinctive_phrases(
    pairs: Sequence[np.ndarray], labels: np.ndarray, most: int
) -> dict[int, list[tuple[int, int]]]:
    """For each label, the best phrases among each image's (n, 2) neighbouring words.

    Dunning's likelihood ratio is taken twice: do the two words go together within the class, and
    does the phrase go with the class? The weaker answer counts, and an image counts a phrase once.
    """
    from nltk.metrics import BigramAssocMeasures

    def strength(both: int, first: int, second: int, total: int) -> float:
        if both * total <= first * second:
            return 0.0
        return BigramAssocMeasures.likelihood_ratio(both, (first, second), total)

    keys = [np.unique(own[:, 0].astype(np.int64) << 32 | own[:, 1]) for own in pairs]
    everywhere, overall = np.unique(np.concatenate(keys), return_counts=True)
    found = {}
    for label in np.unique(labels).tolist():
        own = np.concatenate([keys[row] for row in np.flatnonzero(labels == label)])
        phrases, counts = np.unique(own, return_counts=True)
        firsts, seconds = np.bincount(own >> 32), np.bincount(own & 0xFFFFFFFF)
        scored = []
        for row in np.argsort(-counts, kind="stable")[:300]:
            (first, second), count = divmod(int(phrases[row]), 1 << 32), int(counts[row])
            elsewhere = int(overall[np.searchsorted(everywhere, phrases[row])])
            together = strength(count, int(firsts[first]), int(seconds[second]), len(own))
            particular = strength(count, elsewhere, len(own), int(overall.sum()))
            if first != second and (score := min(together, particular)) > 0:
                scored.append((-score, first, second))
        found[label] = [(first, second) for _, first, second in sorted(scored)[:most]]
    return found
