import json
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from pictolex.classifiers.language.models import ClassModels, NgramModel
from pictolex.core.errors import InputError

SMOOTHINGS = ["linear", "absolute", "katz", "witten-bell", "kneser-ney"]
every_smoothing = pytest.mark.parametrize("smoothing", SMOOTHINGS)


def zipf_corpus(seed, words, sentences, longest):
    generator = np.random.default_rng(seed)
    weights = 1 / np.arange(1, words + 1) ** 1.2
    lengths = generator.integers(longest + 1, size=sentences)
    return [generator.choice(words, n, p=weights / weights.sum()).tolist() for n in lengths]


CORPORA = {
    "no sentences": (5, []),
    "empty sentences": (5, [[], []]),
    "one token": (5, [[3]]),
    "one word": (5, [[2] * 30, [2] * 4]),
    "a vocabulary of one": (1, [[0] * 12, [0]]),
    "singletons": (20, [list(range(12)), [12, 13, 14]]),
    "singletons of every word": (12, [list(range(12))]),
    "no singletons": (6, [[0, 1, 2, 3] * 3] * 2),
    "only high counts": (6, [[0, 1, 2, 3] * 3] * 9),
    "every word follows": (3, zipf_corpus(1, 3, 20, 40)),
    "zipf": (300, zipf_corpus(2, 300, 60, 60)),
}


class PlainModel:
    """The formulas with dictionaries, exact discounts and recursion."""

    def __init__(self, sentences, order, smoothing, size):
        self.order, self.smoothing, self.size = order, smoothing, size
        self.counts, self.discount, self.fallbacks = {}, {}, []
        for n in range(1, order + 1):
            seen = [
                (s[i - 1] if i else "start", tuple(s[i : i + n]))
                for s in sentences
                for i in range(len(s) - n + 1)
            ]
            if smoothing == "kneser-ney" and n < order:
                seen = set(seen)
            self.counts[n] = Counter(gram for _, gram in seen)
            if seen and smoothing != "witten-bell":
                self.discount[n] = self.valid_discount(list(self.counts[n].values()))
                if not self.discount[n]:
                    self.discount[n] = lambda r: 0.5
                    self.fallbacks.append(n)

    def valid_discount(self, counts):
        n = Counter(counts)

        def katz(k):
            def discount(r):
                tail = Fraction((k + 1) * n[k + 1], n[1])
                turing = Fraction((r + 1) * n[r + 1], n[r]) if r <= k else Fraction(r)
                return r - r * (turing / r - tail) / (1 - tail)

            return discount

        def kneser_ney(r):
            r = min(r, 3)
            return r - (r + 1) * Fraction(n[1], n[1] + 2 * n[2]) * Fraction(n[r + 1], n[r])

        candidates = {
            "linear": [lambda r: r * Fraction(n[1], sum(counts))],
            "absolute": [lambda r: Fraction(n[1], n[1] + 2 * n[2])],
            "katz": [katz(k) for k in range(7, 0, -1)],
            "kneser-ney": [kneser_ney],
        }
        for discount in candidates[self.smoothing]:
            try:
                if all(0 <= discount(r) < r for r in range(1, 9)):
                    return discount
            except ZeroDivisionError:
                continue
        return None

    def distribution(self, context):
        context = tuple(context[max(len(context) - self.order + 1, 0) :])
        lower = self.distribution(context[1:]) if context else np.full(self.size, 1 / self.size)
        n = len(context) + 1
        count = np.array([self.counts[n][(*context, word)] for word in range(self.size)])
        seen, total = count > 0, count.sum()
        if not total:
            return lower
        if self.smoothing == "witten-bell":
            return (count + seen.sum() * lower) / (total + seen.sum())
        kept = np.array([float(c - self.discount[n](c)) if c else 0 for c in count.tolist()])
        kept /= total + (kept == count).all()
        if self.smoothing == "kneser-ney" or not context:
            return kept + (1 - kept.sum()) * lower
        if seen.all():
            return count / total
        return np.where(seen, kept, (1 - kept.sum()) * lower / lower[~seen].sum())


def contexts(sentences, size, order):
    """Seen contexts, random ones, and seen ones behind a random word, of every length."""
    generator = np.random.default_rng(order)
    longest = max(sentences, key=len, default=[])
    for length in range(order + 1):
        yield longest[:length]
        yield generator.integers(size, size=length).tolist()
        yield [int(generator.integers(size)), *longest[1:length]]


@every_smoothing
@pytest.mark.parametrize("corpus", CORPORA)
def test_distributions_sum_to_one_and_have_no_zero(corpus, smoothing):
    size, sentences = CORPORA[corpus]
    for order in range(1, 11):
        model = NgramModel(order, smoothing, size).fit(sentences)
        for context in contexts(sentences, size, order):
            distribution = model.distribution(context)
            assert distribution.shape == (size,)
            assert distribution.min() > 0
            assert abs(distribution.sum() - 1) < 1e-10


@every_smoothing
@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_distributions_and_fallbacks_equal_the_plain_model(corpus, order, smoothing):
    size, sentences = CORPORA[corpus]
    plain = PlainModel(sentences, order, smoothing, size)
    models = fit_classes(sentences, [0] * len(sentences), 1, order, smoothing, size)
    assert models.to_table()[1]["fallback_orders"] == [plain.fallbacks]
    for context in contexts(sentences, size, order):
        expected = plain.distribution(context)
        np.testing.assert_allclose(models.distributions(context)[:, 0], expected, rtol=1e-9)


@every_smoothing
def test_random_small_corpora_equal_the_plain_model(smoothing):
    for seed in range(60):
        size, order = 1 + seed % 13, 1 + seed % 10
        sentences = zipf_corpus(seed, size, seed % 9, 25)
        plain = PlainModel(sentences, order, smoothing, size)
        model = NgramModel(order, smoothing, size).fit(sentences)
        tests = sentences[:1] + zipf_corpus(seed + 100, size, 2, 10)
        expected = [
            sum(np.log(plain.distribution(s[:at])[word]) for at, word in enumerate(s))
            for s in tests
        ]
        np.testing.assert_allclose(model.log_prob(tests), expected, rtol=1e-9, atol=1e-12)


@every_smoothing
def test_the_zipf_corpus_exercises_the_real_discounts(smoothing):
    size, sentences = CORPORA["zipf"]
    assert 2 not in PlainModel(sentences, 2, smoothing, size).fallbacks


# Of 4 words, the corpus has unigrams 0:3, 1:2, 2:1 and bigrams 01:2, 10:1, 02:1. The sentence
# 0 1 3 takes P(0), the seen P(1 | 0), and P(3 | 1), which backs off to a word never seen.
@pytest.mark.parametrize(
    ("smoothing", "first", "second", "third"),
    [
        # Unigrams keep 5/6 and bigrams 1/2.
        ("linear", 11 / 24, 1 / 3, (1 / 2) / (1 - 11 / 24) / 24),
        # Unigrams lose 1/3 each and bigrams 1/2.
        ("absolute", 35 / 72, 1 / 2, (1 / 2) / (1 - 35 / 72) / 24),
        # With k = 2, unigram counts 1 and 2 become 1/2 and 3/2. No k suits bigrams, which lose 1/2.
        ("katz", 13 / 24, 1 / 2, (1 / 2) / (1 - 13 / 24) / 24),
        # Unigrams keep 6/9, context 0 keeps 3/5 and context 1 keeps 1/2.
        ("witten-bell", 5 / 12, 2 / 5 + (2 / 5) * (11 / 36), (1 / 2) / 12),
        # The words have 2, 1 and 1 predecessors, and all counts lose 1/2.
        ("kneser-ney", 15 / 32, 1 / 2 + (1 / 3) * (7 / 32), (1 / 2) * (3 / 32)),
    ],
)
def test_scores_worked_out_from_the_formulas(smoothing, first, second, third):
    model = NgramModel(2, smoothing, 4).fit([[0, 1, 0, 2], [0, 1]])
    expected = np.log([1, first, first * second, first * second * third])
    np.testing.assert_allclose(model.log_prob([[], [0], [0, 1], [0, 1, 3]]), expected)


def test_good_turing_worked_out_from_the_formulas():
    # n = 12, 4, 2, 1 for counts of 1 to 4: k = 3, and they keep 1/2, 5/8 and 1/2. Of 30, 12 go.
    counts = [1] * 12 + [2] * 4 + [3] * 2 + [4]
    model = NgramModel(1, "katz", 24).fit([np.repeat(np.arange(19), counts)])
    kept = np.array([1 / 2] * 12 + [5 / 4] * 4 + [3 / 2] * 2 + [4] + [0] * 5)
    np.testing.assert_allclose(model.distribution([]), (kept + 12 / 24) / 30)


@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("corpus", ["zipf", "every word follows"])
def test_witten_bell_agrees_with_nltk_given_our_unigrams(corpus, order):
    from nltk.lm import WittenBellInterpolated
    from nltk.util import everygrams

    size, sentences = CORPORA[corpus]
    model = NgramModel(order, "witten-bell", size).fit(sentences)
    peer = WittenBellInterpolated(order)
    text = [everygrams(list(map(str, s)), max_len=order) for s in sentences if s]
    peer.fit(text, map(str, range(size)))
    unigrams = model.distribution([])
    peer.estimator.unigram_score = lambda word: unigrams[int(word)]
    tests = sentences[:5] + zipf_corpus(9, size, 10, 30)
    expected = [
        sum(np.log(peer.score(word, s[max(at - order + 1, 0) : at])) for at, word in enumerate(s))
        for s in (list(map(str, test)) for test in tests)
    ]
    np.testing.assert_allclose(model.log_prob(tests), expected, rtol=1e-10)


@every_smoothing
@pytest.mark.parametrize("order", range(2, 7))
def test_kenlm_gives_our_scores_from_the_arpa_file(order, smoothing, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    for size, sentences in CORPORA.values():
        model = NgramModel(order, smoothing, size).fit(sentences)
        model.to_arpa(tmp_path / "model.arpa")
        peer = kenlm.Model(str(tmp_path / "model.arpa"))
        tests = sentences[:5] + zipf_corpus(9, size, 10, 30)
        scores = [peer.score(" ".join(map(str, s)), bos=False, eos=False) for s in tests]
        np.testing.assert_allclose(
            model.log_prob(tests), np.log(10) * np.array(scores), rtol=1e-5, atol=1e-5
        )


def fit_classes(sentences, labels, classes, order=4, smoothing="katz", size=40):
    return ClassModels.fit(
        sentences, labels, classes=classes, order=order, smoothing=smoothing, vocabulary_size=size
    )


TRAIN, TEST = zipf_corpus(3, 40, 90, 50), [[], *zipf_corpus(4, 40, 30, 50)]
LABELS = np.resize([0, 1, 3, 3], len(TRAIN))  # Class 2 has no sentence.


@every_smoothing
def test_classes_score_together_as_they_do_alone(smoothing, tmp_path):
    models = fit_classes(TRAIN, LABELS, 4, smoothing=smoothing)
    scores = models.log_prob(TEST)
    for label in range(4):
        own = [TRAIN[index] for index in np.flatnonzero(label == LABELS)]
        alone = NgramModel(4, smoothing, 40).fit(own)
        np.testing.assert_array_equal(scores[:, label], alone.log_prob(TEST))
        models.to_arpa(tmp_path / "together", label)
        alone.to_arpa(tmp_path / "alone")
        assert (tmp_path / "together").read_text() == (tmp_path / "alone").read_text()
    np.testing.assert_allclose(scores[:, 2], [-len(s) * np.log(40) for s in TEST])


def test_word_scores_add_up_to_each_prefix():
    models, sentence = fit_classes(TRAIN, LABELS, 4), max(TEST, key=len)
    prefixes = [sentence[: end + 1] for end in range(len(sentence))]
    np.testing.assert_allclose(
        models.word_log_probs([sentence]).cumsum(0), models.log_prob(prefixes)
    )
    assert models.word_log_probs([]).shape == models.log_prob([]).shape == (0, 4)


def test_threads_and_batches_change_nothing():
    models = fit_classes(TRAIN, LABELS, 4)
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(lambda sentence: models.log_prob([sentence])[0], TEST * 10))
    np.testing.assert_array_equal(singly, models.log_prob(TEST * 10))


def test_the_table_lists_each_ngram_with_its_count_and_probability():
    models = fit_classes(TRAIN, LABELS, 4)
    columns, _ = models.to_table()
    expected = Counter(
        (label, n, *s[at : at + n], *[-1] * (4 - n))
        for s, label in zip(TRAIN, LABELS, strict=True)
        for n in range(1, 5)
        for at in range(len(s) - n + 1)
    )
    names = ["class_index", "order", "words", "count"]
    rows = np.column_stack([columns[name] for name in names]).tolist()
    assert rows == sorted([*gram, count] for gram, count in expected.items())
    for (label, n, *words, _), logged in zip(rows, columns["log_probability"], strict=True):
        assert models.word_log_probs([words[:n]])[-1, label] == pytest.approx(logged)


@every_smoothing
@pytest.mark.parametrize(("order", "used"), [(1, 90), (10, 90), (3, 0)])
def test_the_table_restores_the_same_scores_in_any_row_order(order, used, smoothing):
    models = fit_classes(TRAIN[:used], LABELS[:used], 4, np.int64(order), smoothing, np.int32(40))
    columns, notes = models.to_table()
    shuffled = np.random.default_rng(0).permutation(len(columns["count"]))
    restored = ClassModels.from_table(
        {name: column[shuffled] for name, column in columns.items()}, json.loads(json.dumps(notes))
    )
    np.testing.assert_array_equal(restored.log_prob(TEST + TRAIN), models.log_prob(TEST + TRAIN))
    assert restored.to_table()[1] == notes


def test_a_table_with_missing_rows_is_refused():
    columns, notes = fit_classes(TRAIN, LABELS, 4).to_table()
    with pytest.raises(InputError, match="lacks 1-grams"):
        ClassModels.from_table({name: column[1:] for name, column in columns.items()}, notes)


def test_a_model_survives_pickling():
    model = NgramModel(3, "katz", 40).fit(TRAIN)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.log_prob(TEST), model.log_prob(TEST))


def test_high_word_ids_do_not_overflow_at_order_ten():
    size = 2**31 - 1
    low = NgramModel(10, "linear", size).fit(TRAIN).log_prob(TEST)
    train, test = ([size - 1 - np.array(s, int) for s in part] for part in (TRAIN, TEST))
    np.testing.assert_allclose(NgramModel(10, "linear", size).fit(train).log_prob(test), low)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint64])
def test_sentences_may_be_any_integer_arrays(dtype):
    expected = NgramModel(3, "katz", 40).fit(TRAIN).log_prob(TEST)
    model = NgramModel(3, "katz", 40).fit(np.array(s, dtype) for s in TRAIN)
    mixed = [np.repeat(np.array(s, dtype), 2)[::2] for s in TEST[:9]] + TEST[9:]
    np.testing.assert_array_equal(model.log_prob(mixed), expected)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: NgramModel(order=0), "order is 0"),
        (lambda: NgramModel(order=11), "from 1 to 10"),
        (lambda: NgramModel(order=2.5), "order is 2.5"),
        (lambda: NgramModel(vocabulary_size=0), "vocabulary_size is 0"),
        (lambda: NgramModel(smoothing="kneser_ney"), "Did you mean 'kneser-ney'"),
        (lambda: NgramModel().log_prob([[1]]), "not fitted"),
        (lambda: NgramModel().fit([[6561]]), "Word id 6561"),
        (lambda: NgramModel().fit([[2**32]]), "Word id 4294967296"),
        (lambda: NgramModel().fit([]).log_prob([[0, -1]]), "Word id -1"),
        (lambda: NgramModel().fit([]).distribution([7000]), "Word id 7000"),
        (lambda: NgramModel().fit([1, 2, 3]), "list of sentences"),
        (lambda: NgramModel().fit([[1], [1.5]]), "float64"),
        (lambda: NgramModel().fit([["cat"]]), "integer word ids"),
        (lambda: fit_classes([[1], [2]], [0], 2), "labels"),
        (lambda: fit_classes([[1], [2]], [0, 2], 2), "from 0 to 1"),
        (lambda: fit_classes([[1]], [0], 1).to_arpa("unwritten", 1), "class_index is 1"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
