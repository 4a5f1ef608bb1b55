"""Counting the n-grams of one class.

The n-grams form a trie, one `Ngrams` for each order. An n-gram is the single integer
`context * vocabulary_size + word`, where `context` is the row of its first n - 1 words in the order
below, so keys of any order fit 64 bits and counting is sorting. All unigrams have context 0.
There are no boundary tokens, and no n-gram crosses from one sentence to the next.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pictolex.compute.jit import inlined, jit
from pictolex.compute.simd import prefetch
from pictolex.core.errors import InputError

ABSENT = -1
# How many steps before its use a loop asks for scattered memory.
LOOK_AHEAD = 32
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Ngrams:
    """The distinct n-grams of one order, a row each."""

    context: np.ndarray
    """The row, in the order below, of all words but the last."""
    suffix: np.ndarray
    """The row, in the order below, of all words but the first."""
    word: np.ndarray
    """The last word."""
    count: np.ndarray

    def __len__(self) -> int:
        return len(self.word)


class Trie:
    """The n-grams of one class, which grows by an order at a time."""

    def __init__(self, vocabulary_size: int) -> None:
        self.vocabulary_size = vocabulary_size
        self.orders: list[Ngrams] = []
        self._keys: list[np.ndarray] = []
        self._slots: dict[int, np.ndarray] = {}

    def keys(self, context: np.ndarray, word: np.ndarray) -> np.ndarray:
        """The key of each word after its context."""
        return context * np.int64(self.vocabulary_size) + word

    def rows(self, order: int, keys: np.ndarray) -> np.ndarray:
        """The row of each key among the n-grams of `order`."""
        known = self._keys[order - 1]
        if order not in self._slots:  # On demand, as the top order is never searched.
            self._slots[order] = hash_slots(known)
        rows = np.full(len(keys), ABSENT, np.int32)
        if len(known):
            find_rows(self._slots[order], known, keys, rows, np.empty(len(keys), np.uint32))
        if rows.min(initial=0) == ABSENT:
            raise InputError(
                f"The model lacks {order}-grams that its longer n-grams contain. "
                "Load the table with all its rows, or fit the model again."
            )
        return rows

    def add_order(self, keys: np.ndarray, count: np.ndarray) -> None:
        """Add the distinct n-grams of the next order."""
        context = keys // self.vocabulary_size
        word = (keys - context * self.vocabulary_size).astype(np.int32)
        if self.orders:
            suffix = self.rows(len(self.orders), self.keys(self.orders[-1].suffix[context], word))
        else:
            suffix = np.zeros_like(word)
        self.orders.append(Ngrams(context.astype(np.int32), suffix, word, count))
        self._keys.append(keys)


def join_sentences(
    sentences: Iterable[ArrayLike], vocabulary_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """All words in one int32 array, and each sentence's length. Refuses what is not a word id."""
    arrays = [np.asarray(sentence) for sentence in sentences]
    for array in arrays:
        if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
            raise InputError(
                f"A sentence is {array.dtype} of shape {array.shape}. "
                "Give a list of sentences, each a flat array or list of integer word ids."
            )
    words = np.concatenate([array for array in arrays if array.size] or [np.empty(0, np.int32)])
    for extreme in (words.min(initial=0), words.max(initial=0)):
        if not 0 <= extreme < vocabulary_size:
            raise InputError(
                f"Word id {int(extreme)} is outside the vocabulary. "
                f"Use ids from 0 to {vocabulary_size - 1}, or a larger vocabulary_size."
            )
    return words.astype(np.int32, copy=False), np.array([len(a) for a in arrays], np.int64)


def count_ngrams(
    sentences: Iterable[ArrayLike], top_order: int, vocabulary_size: int
) -> list[Ngrams]:
    """The n-grams of orders 1 to `top_order`, each order sorted by its words."""
    words, lengths = join_sentences(sentences, vocabulary_size)
    followed = np.ones(len(words), bool)
    followed[np.cumsum(lengths)[lengths > 0] - 1] = False
    trie = Trie(vocabulary_size)
    keys, ends = words.astype(np.int64), np.arange(len(words), dtype=np.int32)
    for order in range(1, top_order + 1):
        trie.add_order(*np.unique(keys, return_counts=True))
        if order < top_order:
            grows = followed.take(ends)
            ends = ends[grows] + 1
            keys = trie.keys(trie.rows(order, keys)[grows], words.take(ends))
    return trie.orders


def spell(orders: list[Ngrams], order: int) -> np.ndarray:
    """The (n, order) words of the n-grams of one order."""
    rows = np.arange(len(orders[order - 1]))
    words = np.empty((len(rows), order), np.int32)
    for position in reversed(range(order)):
        words[:, position] = orders[position].word[rows]
        rows = orders[position].context[rows]
    return words


def link(spelled: Iterable[tuple[np.ndarray, np.ndarray]], vocabulary_size: int) -> list[Ngrams]:
    """The inverse of `spell`: n-grams from each order's words and counts, with rows as given."""
    trie = Trie(vocabulary_size)
    for words, count in spelled:
        keys = words[:, 0].astype(np.int64)
        for order in range(1, words.shape[1]):
            keys = trie.keys(trie.rows(order, keys), words[:, order])
        trie.add_order(keys, count)
    return trie.orders


def hash_slots(keys: np.ndarray) -> np.ndarray:
    """A hash table, at most a third full, of the first row of each run of equal keys."""
    slots = np.full(1 << (3 * len(keys)).bit_length(), ABSENT, np.int32)
    _fill(slots, keys)
    return slots


@inlined
def _slot(slots: np.ndarray, key: int, probe: int) -> np.uint64:
    """Where to look for a key on each try: Fibonacci hashing with linear probing."""
    mixed = (np.uint64(key) * _GOLDEN) >> np.uint64(32)
    home = (mixed * np.uint64(len(slots))) >> np.uint64(32)
    return (home + np.uint64(probe)) & np.uint64(len(slots) - 1)


@jit
def _fill(slots: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        prefetch(slots, _slot(slots, keys[min(row + LOOK_AHEAD, len(keys) - 1)], 0))
        if row == 0 or keys[row] != keys[row - 1]:
            probe = 0
            while slots[_slot(slots, keys[row], probe)] != ABSENT:
                probe += 1
            slots[_slot(slots, keys[row], probe)] = row


@jit
def find_rows(
    slots: np.ndarray, keys: np.ndarray, wanted: np.ndarray, rows: np.ndarray, queue: np.ndarray
) -> None:
    """Write the first row of each wanted key, or ABSENT. `queue` is uint32 scratch space.

    All unresolved keys make their next probe together, without branches, so cache misses overlap.
    """
    pending, probe = len(wanted), 0
    for index in range(pending):
        queue[index] = index
    while pending:
        for index in range(pending):
            prefetch(slots, _slot(slots, wanted[queue[index]], probe))
        for index in range(pending):
            query = queue[index]
            row = rows[query] = slots[_slot(slots, wanted[query], probe)]
            prefetch(keys, row)
        collided = 0
        for index in range(pending):
            query = queue[collided] = queue[index]
            collided += (rows[query] != ABSENT) & (keys[rows[query]] != wanted[query])
        pending, probe = collided, probe + 1
