import numpy as np
import pytest
from scipy import sparse

from pictolex.core.errors import InputError
from pictolex.filters.algorithms.plsa import fit_plsa, topical_words
from pictolex.filters.algorithms.redundant import distinct_regions


def rotations(angles):
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], axis=-1).reshape(-1, 2, 2)


def ellipses(angles, ratios):
    return rotations(angles) * np.column_stack([ratios, np.ones(len(ratios))])[:, None, :]


def plain_distinct(xy, shapes, responses, distance=5.0, angle=0.2, ratio=0.5):
    axes, lengths, _ = np.linalg.svd(shapes.astype(float))
    angles, ratios = np.arctan2(axes[:, 1, 0], axes[:, 0, 0]), lengths[:, 0] / lengths[:, 1]
    keep = np.zeros(len(xy), bool)
    for one in sorted(range(len(xy)), key=lambda index: -responses[index]):
        near = np.linalg.norm(xy.astype(float) - xy[one], axis=1) <= distance
        aligned = np.abs((angles - angles[one] + np.pi / 2) % np.pi - np.pi / 2) <= angle
        both_round = (ratios < 1.1) & (ratios[one] < 1.1)
        alike = np.abs(ratios - ratios[one]) <= ratio
        keep[one] = not np.any(keep & near & alike & (aligned | both_round))
    return keep


@pytest.mark.parametrize(
    "limits", [{}, {"distance": 0.7}, {"distance": 20, "angle": 1, "ratio": 0.1}, {"distance": 1e9}]
)
def test_distinct_regions_equal_the_plain_version(limits):
    generator, count = np.random.default_rng(0), 1500
    xy = generator.uniform(-30, 60, (count, 2)).astype(np.float32)
    shapes = ellipses(generator.uniform(0, 7, count), 1 + generator.exponential(0.4, count))
    # Neither scale nor a turn of the unit circle changes the ellipse's angle or ratio.
    shapes = shapes @ rotations(generator.uniform(0, 7, count))
    shapes = (shapes * generator.uniform(2, 20, (count, 1, 1))).astype(np.float32)
    responses = generator.integers(50, size=count).astype(np.float32)
    keep = distinct_regions(xy, shapes, responses, **limits)
    np.testing.assert_array_equal(keep, plain_distinct(xy, shapes, responses, **limits))
    assert 0 < keep.sum() < count


@pytest.mark.parametrize(
    ("offset", "angles", "ratios", "redundant"),
    [
        ((3, 4), (0, 0), (2, 2), True),
        ((3, 4.01), (0, 0), (2, 2), False),
        ((0, 0), (1.5, -1.5), (2, 2), True),  # 0.14 apart, modulo π.
        ((0, 0), (0, 0.25), (2, 2), False),
        ((0, 0), (0, 1), (1.05, 1.09), True),
        ((0, 0), (0, 1), (1.05, 1.15), False),
        ((0, 0), (0, 0), (2, 2.5), True),
        ((0, 0), (0, 0), (2, 2.6), False),
    ],
)
def test_the_weaker_of_a_redundant_pair_goes(offset, angles, ratios, redundant):
    keep = distinct_regions(np.array([(0, 0), offset]), ellipses(angles, ratios), np.array([1, 2]))
    assert keep.tolist() == [not redundant, True]


def test_a_dropped_region_drops_no_other():
    xy = np.array([(0, 0), (4, 0), (8, 0)])
    keep = distinct_regions(xy, ellipses([0] * 3, [1] * 3), np.ones(3))
    assert keep.tolist() == [True, False, True]


def test_zero_thresholds_drop_only_exact_copies():
    xy, shapes = np.array([(1, 1), (1, 1), (1, 1.1)]), ellipses([0.3] * 3, [2] * 3)
    keep = distinct_regions(xy, shapes, np.ones(3), distance=0, angle=0, ratio=0)
    assert keep.tolist() == [True, False, True]


def test_no_regions_give_an_empty_mask():
    keep = distinct_regions(np.empty((0, 2)), np.empty((0, 2, 2)), np.empty(0))
    assert (keep.shape, keep.dtype) == ((0,), bool)


def test_bad_regions_are_explained():
    xy, shapes, responses = np.zeros((1, 2)), np.eye(2)[None], np.ones(1)
    with pytest.raises(InputError, match=r"Give \(n, 2\)"):
        distinct_regions(xy, shapes, np.ones(2))
    with pytest.raises(InputError, match="at least 0"):
        distinct_regions(xy, shapes, responses, distance=-1)
    with pytest.raises(InputError, match="no area"):
        distinct_regions(xy, 0 * shapes, responses)


def random_counts(documents=40, words=70):
    counts = np.random.default_rng(0).poisson(0.4, (documents, words))
    counts[3], counts[:, 5] = 0, 0
    return counts


def plain_em_step(counts, word_given_topic, topic_given_document):
    joint = topic_given_document[:, :, None] * word_given_topic
    expected = counts[:, None] * joint / np.maximum(joint.sum(1, keepdims=True), 1e-300)
    by_topic, by_document = expected.sum(0), expected.sum(2)
    by_document[counts.sum(1) == 0] = 1
    return [part / part.sum(1, keepdims=True) for part in (by_topic, by_document)]


@pytest.mark.parametrize("topics", [1, 5, 8, 19])
@pytest.mark.parametrize("documents", [40, 90])
def test_plsa_equals_plain_em(documents, topics):
    counts = random_counts(documents)
    *plain, likelihoods = fit_plsa(sparse.csr_array(counts), topics, iterations=1, seed=1)
    for _ in range(9):
        plain = plain_em_step(counts, *plain)
        predicted = (plain[1] @ plain[0])[counts > 0]
        likelihoods = np.append(likelihoods, counts[counts > 0] @ np.log(predicted))
    model = fit_plsa(sparse.csr_array(counts), topics, iterations=10, seed=1)
    for found, expected in zip(model, [*plain, likelihoods], strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-50)


@pytest.mark.parametrize("topics", [2, 7, 100])
def test_the_likelihood_never_falls(topics):
    model = fit_plsa(sparse.csr_array(random_counts()), topics, iterations=1000, seed=2)
    assert np.diff(model.log_likelihoods).min() > -1e-9
    assert model.log_likelihoods[-1] > model.log_likelihoods[0]
    np.testing.assert_allclose(model.word_given_topic.sum(1), 1)
    np.testing.assert_allclose(model.topic_given_document.sum(1), 1)


@pytest.mark.parametrize("documents", [0, 3])
def test_an_empty_corpus_gives_uniform_distributions(documents):
    model = fit_plsa(sparse.csr_array((documents, 4)), 2, iterations=3, seed=0)
    np.testing.assert_array_equal(model.word_given_topic, np.full((2, 4), 0.25))
    np.testing.assert_array_equal(model.topic_given_document, np.full((documents, 2), 0.5))
    np.testing.assert_array_equal(model.log_likelihoods, np.zeros(3))


def test_stored_zeros_are_harmless_and_left_alone():
    counts = sparse.csr_array(([2.0, 0.0, 1.0], [0, 1, 2], [0, 2, 3]), shape=(2, 3))
    model = fit_plsa(counts, 1, iterations=3, seed=0)
    np.testing.assert_allclose(model.word_given_topic, [[2 / 3, 0, 1 / 3]])
    assert counts.nnz == 3


def test_the_filter_drops_planted_noise():
    # Each of three topics favours 10 words that it shares with all and 10 of its own; 20 are rare.
    rates = np.hstack([np.ones((3, 10)), np.kron(np.eye(3), np.ones(10)), np.full((3, 20), 0.05)])
    counts = np.random.default_rng(0).poisson(3 * np.repeat(rates, 30, axis=0))
    model = fit_plsa(sparse.csr_array(counts), 3, iterations=100, seed=0)
    assert topical_words(model.word_given_topic).tolist() == [True] * 40 + [False] * 20


@pytest.mark.parametrize(("topics", "words"), [(1, 9), (4, 50), (7, 3)])
def test_telling_words_equal_the_plain_version_with_ties(topics, words):
    probabilities = np.random.default_rng(0).integers(6, size=(topics, words)) / 10
    best = np.argsort(-probabilities, kind="stable")[:, : max(words // topics, 1)]
    np.testing.assert_array_equal(np.flatnonzero(topical_words(probabilities)), np.unique(best))


def test_bad_plsa_input_is_explained():
    with pytest.raises(InputError, match="0 topics"):
        fit_plsa(sparse.csr_array(random_counts()), 0, iterations=1, seed=0)
    with pytest.raises(InputError, match="negative"):
        fit_plsa(sparse.csr_array(-random_counts()), 2, iterations=1, seed=0)
