"""The noisy-word filter (Tirilly, Claveau and Gros 2008, section 3.2).

Probabilistic latent semantic analysis models a document d as a mixture of topics z,
P(w | d) = Σ_z P(w | z) P(z | d), and maximises L = Σ n(d, w) log P(w | d) over the counts n.
With r(d, w) = n(d, w) / P(w | d), one step of expectation-maximisation is

    P(w | z) ∝ P(w | z) Σ_d r(d, w) P(z | d)        P(z | d) ∝ P(z | d) Σ_w r(d, w) P(w | z)

It never lowers L, and visits only the counts that are not zero. A document or topic with nothing
in it gets the uniform distribution. Words that are probable in no topic are noise.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.compute.jit import inlined, jit
from pictolex.compute.simd import load, splat, store, total
from pictolex.core.errors import InputError

# Topics are padded with zeros to a multiple of this, so that no loop has a remainder.
_LANES = 8
# Probabilities decay geometrically. Below this they become 0, before they turn denormal and slow.
_NEGLIGIBLE = 1e-100


class Plsa(NamedTuple):
    """A fitted topic model."""

    word_given_topic: np.ndarray
    """(topics, words); rows sum to 1."""
    topic_given_document: np.ndarray
    """(documents, topics); rows sum to 1."""
    log_likelihoods: np.ndarray
    """(iterations,) L after each step."""


def fit_plsa(counts: sparse.csr_array, topics: int, *, iterations: int, seed: int) -> Plsa:
    """Fit `topics` topics to (documents, words) counts, from a random start."""
    counts = sparse.csr_array(counts, dtype=np.float64, copy=True)
    counts.eliminate_zeros()
    documents, words = counts.shape
    if min(topics, iterations, words) < 1:
        raise InputError(
            f"pLSA got {topics} topics, {iterations} iterations and {words} words. "
            "Give at least one of each."
        )
    if not np.all((counts.data > 0) & np.isfinite(counts.data)):
        raise InputError("Some word counts are negative or not finite. Give pLSA plain counts.")
    generator = np.random.default_rng(seed)
    by_word, by_document = _padded(words, topics), _padded(documents, topics)
    word_sums, document_sums = _padded(words, topics), _padded(documents, topics)
    for factor, axis in ((by_word, 0), (by_document, 1)):
        start = 1 - generator.random((len(factor), topics))
        factor[:, :topics] = start / start.sum(axis, keepdims=True)
    sides = [(by_document, document_sums), (by_word, word_sums)]
    if words > documents:  # The larger factor is read in order, and the smaller stays in the cache.
        counts, sides = counts.T.tocsr(), sides[::-1]
    matrix = counts.indptr.astype(np.int64), counts.indices.astype(np.uint32), counts.data
    predicted, log_likelihoods = np.empty(counts.nnz), np.empty(iterations + 1)
    for step in range(iterations + 1):
        if step:
            _maximise(by_word, word_sums, np.einsum("wz,wz->z", by_word, word_sums), topics, True)
            totals = np.einsum("dz,dz->d", by_document, document_sums)
            _maximise(by_document, document_sums, totals, topics, False)
        _expect(*matrix, *sides[0], *sides[1], predicted)
        # NumPy's logarithm is vectorised and Numba's is not. einsum, unlike BLAS, has no threads.
        log_likelihoods[step] = np.einsum("i,i", counts.data, np.log(predicted, out=predicted))
    return Plsa(by_word[:, :topics].T.copy(), by_document[:, :topics].copy(), log_likelihoods[1:])


def topical_words(word_given_topic: np.ndarray) -> np.ndarray:
    """The mask of words among some topic's words // topics (at least one) most probable."""
    topics, words = word_given_topic.shape
    share = max(words // topics, 1)
    keep = np.zeros(words, bool)
    for probabilities in word_given_topic:
        last = np.partition(probabilities, -share)[-share]
        above = probabilities > last
        keep |= above
        keep[np.flatnonzero(probabilities == last)[: share - above.sum()]] = True
    return keep


def _padded(rows: int, topics: int) -> np.ndarray:
    return np.zeros((rows, -(-topics // _LANES) * _LANES))


@jit
def _expect(
    starts: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    by_row: np.ndarray,
    row_sums: np.ndarray,
    by_column: np.ndarray,
    column_sums: np.ndarray,
    predicted: np.ndarray,
) -> None:
    """Write P(w | d) for each count, and both sums over r(d, w). Rows are documents or words."""
    width = by_row.shape[1]
    for row in range(len(by_row)):
        here, first, stop = row * width, starts[row], starts[row + 1]
        for cell in range(first, stop):
            predicted[cell] = _dot(by_column, columns[cell] * width, by_row, here, width)
        for tile in range(0, width, _LANES):
            own, sums = load(by_row, here + tile, _LANES), splat(0.0, _LANES)
            for cell in range(first, stop):
                there, ratio = columns[cell] * width + tile, counts[cell] / predicted[cell]
                sums += ratio * load(by_column, there, _LANES)
                store(column_sums, there, load(column_sums, there, _LANES) + ratio * own)
            store(row_sums, here + tile, sums)


@inlined
def _dot(left: np.ndarray, left_at: int, right: np.ndarray, right_at: int, width: int) -> float:
    sums = load(left, left_at, _LANES) * load(right, right_at, _LANES)
    for tile in range(_LANES, width, _LANES):
        sums += load(left, left_at + tile, _LANES) * load(right, right_at + tile, _LANES)
    return total(sums)


@jit
def _maximise(
    factor: np.ndarray, sums: np.ndarray, totals: np.ndarray, topics: int, by_column: bool
) -> None:
    """Multiply `factor` by `sums`, divide its columns or rows by their totals, and clear `sums`."""
    uniform = 1 / (len(factor) if by_column else topics)
    for row in range(len(factor)):
        for topic in range(topics):
            whole = totals[topic] if by_column else totals[row]
            share = factor[row, topic] * sums[row, topic] / whole if whole else uniform
            factor[row, topic], sums[row, topic] = share if share > _NEGLIGIBLE else 0.0, 0.0
