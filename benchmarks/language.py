"""N-gram models against NLTK and KenLM, and pLSA against scikit-learn's NMF.

The corpora are synthetic, so that they can have any size: Zipf-distributed words of which half
follow from the word before, and documents drawn from a topic model.
"""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import kenlm
import numpy as np
from nltk.lm import WittenBellInterpolated
from nltk.util import everygrams
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from benchmarks.timing import Comparison, race
from pictolex.classifiers.language.models import NgramModel
from pictolex.filters.algorithms.plsa import fit_plsa

WORDS = 6561
SENTENCE_LENGTH = 250
ITERATIONS = 50


def compare(data: Path) -> list[Comparison]:
    """Every comparison of this module. None needs the images in `data`."""
    return [against_kenlm(), against_nmf(), against_nltk()]


def markov_sentences(tokens: int, seed: int, words: int = WORDS) -> np.ndarray:
    """Sentences of one language, a row each."""
    successors = np.random.default_rng(0).integers(words, size=(words, 4))
    generator = np.random.default_rng(seed)
    zipf = 1 / np.arange(10, words + 10)
    rows = tokens // SENTENCE_LENGTH
    sentences = generator.choice(words, (rows, SENTENCE_LENGTH), p=zipf / zipf.sum())
    for position in range(1, SENTENCE_LENGTH):
        follows = generator.random(rows) < 0.5
        choices = generator.integers(4, size=follows.sum())
        sentences[follows, position] = successors[sentences[follows, position - 1], choices]
    return sentences.astype(np.int32)


def against_nltk() -> Comparison:
    """Fit and score. NLTK gets its words as strings, converted before the clock starts."""
    train, test = markov_sentences(1_000_000, seed=1), markov_sentences(1_000_000, seed=2)
    train_text, test_text = train.astype(str).tolist(), test.astype(str).tolist()

    def ours() -> np.ndarray:
        return NgramModel(3, "witten-bell", WORDS).fit(train).log_prob(test)

    def theirs() -> list[float]:
        model = WittenBellInterpolated(3)
        model.fit((everygrams(s, max_len=3) for s in train_text), map(str, range(WORDS)))
        return [
            sum(model.logscore(word, s[max(at - 2, 0) : at]) for at, word in enumerate(s))
            for s in test_text
        ]

    ours()  # Compile before the only round.
    work = "Witten-Bell trigrams: fit on a million tokens, score another million"
    return race(work, {"pictolex": ours, "NLTK": theirs}, rounds=1)


def against_kenlm() -> Comparison:
    """Score new sentences. KenLM gets its probing hash table and ready-made bytes."""
    model = NgramModel(3, "katz", WORDS).fit(markov_sentences(1_000_000, seed=1))
    test = list(markov_sentences(1_000_000, seed=2))
    lines = [" ".join(map(str, sentence)).encode() for sentence in test]
    quiet = kenlm.Config()
    quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    with tempfile.TemporaryDirectory() as folder:
        model.to_arpa(Path(folder, "model.arpa"))
        peer = kenlm.Model(str(Path(folder, "model.arpa")), quiet)

    rivals = {
        "pictolex": lambda: model.log_prob(test),
        # KenLM's quickest call, wholly in C++, is the one that adds boundary tokens.
        "KenLM": lambda: [peer.score(line) for line in lines],
    }
    result = race("Katz trigrams: score a million tokens", rivals, rounds=5)
    expected = np.log(10) * np.array([peer.score(line, bos=False, eos=False) for line in lines])
    error = np.abs(model.log_prob(test) / expected - 1)
    return replace(result, remark=f"scores agree within {error.max():.0e} (relative)")


def topic_counts(documents: int, topics: int, words: int = WORDS) -> sparse.csr_array:
    """The word counts of documents that mix a few topics."""
    generator = np.random.default_rng(0)
    word_given_topic = generator.dirichlet(np.full(words, 0.3), topics)
    mixtures = generator.dirichlet(np.full(topics, 1 / topics), documents)
    return sparse.csr_array(generator.multinomial(SENTENCE_LENGTH, mixtures @ word_given_topic))


def against_nmf(documents: int = 1200, topics: int = 6) -> Comparison:
    """NMF under the KL divergence has pLSA's objective. The default size is Tirilly's."""
    counts = topic_counts(documents, topics).astype(np.float64)
    peer = NMF(
        topics,
        init="random",
        solver="mu",
        beta_loss="kullback-leibler",
        tol=0,
        max_iter=ITERATIONS,
        random_state=0,
    )
    factors = {}

    def ours() -> None:
        model = fit_plsa(counts, topics, iterations=ITERATIONS, seed=0)
        factors["pictolex"] = model.topic_given_document, model.word_given_topic

    def theirs() -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            factors["scikit-learn"] = peer.fit_transform(counts), peer.components_

    work = f"pLSA: {documents:,} documents, {topics} topics, {ITERATIONS} iterations"
    result = race(work, {"pictolex": ours, "scikit-learn": theirs})
    reached = [f"{name} {_per_token(counts, *pair):.4f}" for name, pair in factors.items()]
    return replace(result, remark=f"log-likelihood per token: {', '.join(reached)}")


def _per_token(counts: sparse.csr_array, by_document: np.ndarray, by_topic: np.ndarray) -> float:
    product, cells = by_document @ by_topic, counts.tocoo()
    predicted = product[cells.row, cells.col] / product.sum(axis=1)[cells.row]
    return float(cells.data @ np.log(predicted) / cells.data.sum())
