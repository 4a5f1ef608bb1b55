"""Scoring sentences under every class's model in one pass.

Backing off is a recursion whose depth differs from class to class. It unrolls into a sum. With h'
the context h without its first word, give each n-gram hw that a class has seen the gain

    gain(hw) = log P(w | h) - log weight(h) - log P(w | h'),

or log P(w) - log P(unseen) for a unigram. A class that has seen hw has also seen h and h'w, so

    log P(w | h) = log P(unseen) + Σ gain(n-grams ending at w) + Σ log weight(those just before w),

both sums over the n-grams that the class has seen. Each n-gram of a sentence is therefore looked up
once, in a trie that all classes share, and touches only the classes that know it.
"""

import numpy as np

from pictolex.classifiers.language.counting import ABSENT, LOOK_AHEAD, find_rows, hash_slots
from pictolex.classifiers.language.smoothing import BackoffModel
from pictolex.compute.jit import inlined, jit
from pictolex.compute.simd import prefetch

# What one class knows of one n-gram, side by side so that it costs one cache miss. The entries of
# an n-gram are adjacent. Its key is (its context's first row + 1) * vocabulary_size + word.
_ENTRY = np.dtype(
    [("key", "i8"), ("gain", "f8"), ("backoff", "f8"), ("owner", "u4"), ("run", "u4")]
)


class Scorer:
    """The merged models of all classes. It never changes, so threads can share it."""

    def __init__(self, models: list[BackoffModel], vocabulary_size: int) -> None:
        self._vocabulary_size = vocabulary_size
        self._order = len(models[0].ngrams)
        self._log_unseen = np.array([model.log_unseen for model in models])
        self._entries = _merge(models, vocabulary_size)
        self._keys = self._entries["key"]
        self._slots = hash_slots(self._keys)

    def score(self, words: np.ndarray, lengths: np.ndarray, *, per_word: bool) -> np.ndarray:
        """Log-probabilities of joined sentences: (words, classes) or (sentences, classes)."""
        scores = np.outer(np.ones(len(words)) if per_word else lengths, self._log_unseen)
        longest = lengths.max(initial=0)
        scratch = [np.empty(longest, kind) for kind in (np.uint32, np.int64, np.int32, np.uint32)]
        trie = self._slots, self._keys, self._entries, self._order, self._vocabulary_size
        _score(*trie, words, lengths, int(per_word), *scratch, scores)
        return scores


def _gains(model: BackoffModel, order: int) -> np.ndarray:
    if order == 1:
        return model.log_probability[0] - model.log_unseen
    grams = model.ngrams[order - 1]
    backed_off = model.log_backoff[order - 2].take(grams.context)
    backed_off += model.log_probability[order - 2].take(grams.suffix)
    return model.log_probability[order - 1] - backed_off


def _blank_entries(count: int) -> np.ndarray:
    """Aligned, so that none straddles two cache lines."""
    raw = np.zeros((count + 1) * _ENTRY.itemsize, np.uint8)
    return np.frombuffer(raw.data, _ENTRY, count, offset=-raw.ctypes.data % _ENTRY.itemsize)


def _merge(models: list[BackoffModel], vocabulary_size: int) -> np.ndarray:
    size = sum(len(grams) for model in models for grams in model.ngrams)
    entries = _blank_entries(size + 1)
    # An empty slot holds -1, which indexes this spare last entry, so look-ups need no branch.
    entries[ABSENT]["key"] = ABSENT
    first_rows = [np.array([ABSENT])] * len(models)  # Of each class's n-grams in the order below.
    start = 0
    for index in range(len(models[0].ngrams)):
        ngrams = [model.ngrams[index] for model in models]
        sizes = [len(grams) for grams in ngrams]
        keys = np.concatenate(
            [
                (rows.take(grams.context) + 1) * vocabulary_size + grams.word
                for rows, grams in zip(first_rows, ngrams, strict=True)
            ]
        )
        rows = np.empty_like(keys)
        _place(
            np.argsort(keys, kind="stable"),  # Quick, as it only merges the classes' sorted runs.
            keys,
            np.concatenate([_gains(model, index + 1) for model in models]),
            np.concatenate([model.log_backoff[index] for model in models]),
            np.repeat(np.arange(len(models), dtype=np.int32), sizes),
            entries,
            start,
            rows,
        )
        first_rows = np.split(rows, np.cumsum(sizes[:-1], dtype=int))
        start += len(keys)
    return entries


@jit
def _place(
    ranking: np.ndarray,
    keys: np.ndarray,
    gains: np.ndarray,
    backoffs: np.ndarray,
    owners: np.ndarray,
    entries: np.ndarray,
    start: int,
    first_rows: np.ndarray,
) -> None:
    """Write one order's entries by rank from row `start` on, and note where each key's begin."""
    first, previous = start, ABSENT
    for rank in range(len(ranking)):
        source, entry = ranking[rank], entries[start + rank]
        first = first if keys[source] == previous else start + rank
        previous = entry.key = keys[source]
        entry.gain, entry.backoff, entry.owner = gains[source], backoffs[source], owners[source]
        entries[first].run += 1
        first_rows[source] = first


@jit
def _score(
    slots: np.ndarray,
    keys: np.ndarray,
    entries: np.ndarray,
    order: int,
    vocabulary_size: int,
    words: np.ndarray,
    lengths: np.ndarray,
    step: int,
    ends: np.ndarray,
    wanted: np.ndarray,
    rows: np.ndarray,
    queue: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to a row of `scores` for each sentence (`step` 0) or each word (`step` 1).

    A sentence is read an order at a time, so that no look-up waits for another. The `live` n-grams
    that some class may know have the keys `wanted` and end at the positions `ends`.
    """
    start = 0
    for sentence in range(len(lengths)):
        length = live = lengths[sentence]
        top = start if step else sentence
        for position in range(length):
            ends[position], wanted[position] = position, words[start + position]
        for _ in range(order):
            find_rows(slots, keys, wanted[:live], rows, queue)
            known = _drop_absent(ends, rows, live)
            for index in range(known):
                # The search fetched an n-gram's first entry; its others may be in later lines.
                soon = rows[min(index + LOOK_AHEAD, known - 1)]
                prefetch(entries, soon)
                prefetch(entries, soon + 2)
                here = top + step * ends[index]
                _credit(entries, rows[index], scores, here, step, ends[index] + 1 < length)
            live = 0
            for index in range(known - 1):
                end, following = ends[index], ends[index + 1]
                ends[live] = following
                wanted[live] = (rows[index] + 1) * vocabulary_size + words[start + following]
                live += following == end + 1  # A known n-gram is two known ones that overlap.
        start += length


@inlined
def _drop_absent(ends: np.ndarray, rows: np.ndarray, count: int) -> int:
    """Move the n-grams that were found to the front, without a branch, and count them."""
    known = 0
    for index in range(count):
        row = rows[index]
        ends[known], rows[known] = ends[index], row
        known += row != ABSENT
    return known


@inlined
def _credit(
    entries: np.ndarray, first: int, scores: np.ndarray, here: int, step: int, followed: bool
) -> None:
    """Give each class that knows an n-gram its gain, and its weight if a word follows."""
    for row in range(first, first + entries[first].run):
        entry = entries[np.uint64(row)]  # Unsigned, which spares the test for a negative index.
        if not followed:
            scores[here, entry.owner] += entry.gain
        elif step:
            scores[here, entry.owner] += entry.gain
            scores[here + 1, entry.owner] += entry.backoff
        else:
            scores[here, entry.owner] += entry.gain + entry.backoff
