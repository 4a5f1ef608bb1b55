"""The words, pouches and phrases that are most particular to each class.

A word is telling if it is typical of a class and rare in the others:

    score = p log((m + e) / (m' + e))

p is the share of the class's images that have the word. m is the mean over its images of the square
root of the word's frequency, so that no one image decides, and m' is the same for the other
classes. e is a quarter of the root of one occurrence, and keeps the ratio finite. The difference
m - m' would favour words that are frequent everywhere, which are mostly background.
"""

from collections.abc import Sequence

import numpy as np


def distinctive_words(
    images: Sequence[np.ndarray], labels: np.ndarray, most: int
) -> dict[int, list[int]]:
    """For each label, its most telling words, best first. With one label there are none."""
    size = 1 + max(int(words.max(initial=0)) for words in images)
    classes, rows, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return {}
    shares, means = np.zeros((2, len(classes), size), np.float32)
    for words, row in zip(images, rows, strict=True):
        present, counts = np.unique(words, return_counts=True)
        shares[row, present] += 1 / sizes[row]
        means[row, present] += np.sqrt(counts / max(len(words), 1)) / sizes[row]
    others = (means.sum(0) - means) / (len(classes) - 1)
    smoothing = 0.25 / max(sum(map(len, images)) / len(images), 1) ** 0.5
    scores = shares * np.log((means + smoothing) / (others + smoothing))
    return {
        label: [word for word in np.argsort(-own, kind="stable")[:most].tolist() if own[word] > 0]
        for label, own in zip(classes.tolist(), scores, strict=True)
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
