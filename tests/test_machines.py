import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import LinearSVC

from pictolex.classifiers import svm
from pictolex.classifiers.language.models import NgramModel
from pictolex.classifiers.language.scorer import NgramScorer
from pictolex.classifiers.machines.additive import feature_map
from pictolex.classifiers.machines.machine import Examples
from pictolex.classifiers.machines.selection import coordinate_search
from pictolex.classifiers.machines.solvers import Hinge, Problem, Squared
from pictolex.classifiers.machines.vectors import FloatMatrix
from pictolex.core.records import Block
from pictolex.models.search import query_likelihood
from tests.support import training_of

f32 = np.float32
KERNELS = {
    "linear": lambda x, y: x * y,
    "intersection": np.minimum,
    "chi2": lambda x, y: 2 * x * y / (x + y + 1e-30),
}


def histograms(count, seed=0):
    """Three classes of unequal size that overlap."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, count, p=[0.5, 0.3, 0.2])
    profiles = np.random.default_rng(9).dirichlet([6] * 40, 3)
    return f32([rng.multinomial(40, profiles[label]) / 40 for label in labels]), labels


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_follow_their_formulas(name):
    x, _ = histograms(50)
    np.testing.assert_allclose(
        FloatMatrix(x).gram(name), KERNELS[name](x[:, None], x).sum(2), atol=1e-5
    )


@pytest.mark.parametrize("name", ["intersection", "chi2"])
def test_feature_maps_come_close_to_their_kernels(name):
    x, _ = histograms(50)
    mapped = feature_map(name, x)
    np.testing.assert_allclose(
        mapped @ mapped.T, FloatMatrix(x).gram(name), rtol=0.2 if name == "intersection" else 0.03
    )


def problem(cost):
    x, labels = histograms(120)
    x = np.sqrt(x)
    examples = Examples.of(training_of(labels), balanced=True)
    return x, labels, Problem(x @ x.T + 1, examples.targets, cost * examples.costs)


@pytest.mark.parametrize("cost", [0.3, 10])
def test_the_svm_is_liblinears(cost):
    x, labels, own = problem(cost)
    scores = own.gram @ Hinge().solve(own, 0 * own.targets, 0 * own.targets)
    for label in range(3):
        theirs = LinearSVC(loss="hinge", C=1, tol=1e-7, max_iter=10**6)
        theirs.fit(x, labels == label, sample_weight=own.costs)
        np.testing.assert_allclose(scores[:, label], theirs.decision_function(x), atol=0.03)


def test_ridge_and_its_held_out_scores_are_those_of_refitting():
    _, labels, own = problem(10)
    groups = np.minimum(np.arange(120), 100 + np.arange(120) % 4)

    def refitted(inside):
        ridge = KernelRidge(alpha=1, kernel="precomputed")
        ridge.fit(np.float64(own.gram[inside][:, inside]), own.targets[inside], own.costs[inside])
        return ridge.predict(own.gram[:, inside])

    scores = own.gram @ Squared().solve(own, 0 * own.targets, 0 * own.targets)
    np.testing.assert_allclose(scores, refitted(groups >= 0), atol=2e-3)
    held_out = Squared().held_out_scores(own, labels, groups)
    for group in (0, 57, 101):
        np.testing.assert_allclose(
            held_out[groups == group], refitted(groups != group)[groups == group], atol=2e-3
        )


@pytest.mark.parametrize("solver", [Hinge(), Squared()])
def test_held_out_scores_never_see_a_groups_twin(solver):
    # Labels are noise and every image has a twin: only a leak could do better than chance.
    rng = np.random.default_rng(0)
    x, labels = (
        np.tile(rng.standard_normal((100, 300), f32), (2, 1)),
        np.tile(np.arange(100) % 2, 2),
    )
    examples = Examples.of(training_of(labels), True)
    own = Problem(x @ x.T + 1, examples.targets, examples.costs)
    assert (
        np.mean(solver.held_out_scores(own, labels, np.arange(200) % 100).argmax(1) == labels)
        < 0.65
    )
    assert (
        np.mean(solver.held_out_scores(own, labels, rng.permutation(200)).argmax(1) == labels) > 0.8
    )


def test_climbing_finds_the_top_of_a_hill():
    grid = {"a": range(9), "b": range(9), "fixed": [3]}
    choice, tried = coordinate_search(grid, lambda own: -abs(own["a"] - 7) - abs(own["b"] - 1))
    assert choice == {"a": 7, "b": 1, "fixed": 3}
    assert len(tried) < 12


def fitted(classifier, columns, labels, blocks):
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    table = classifier.fit("training", training_of(labels, records), blocks)
    return table, classifier.prepare({"training": table}, blocks)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", [svm.Svm, svm.Ridge])
def test_many_images_are_fitted_in_passes_to_the_same_effect(kind, kernel, monkeypatch):
    (x, labels), (unseen, truth) = histograms(900), histograms(1500, seed=1)
    arguments = kind(kernel=kernel, C=1), {"words": x}, labels, [Block("words", "floats")]
    records = [{"words": row} for row in unseen]
    exact = fitted(*arguments)[1](records).argmax(1)
    monkeypatch.setattr(svm, "MOST_AT_ONCE", 200)
    monkeypatch.setattr(svm, "_BATCH", 200)
    table, score = fitted(*arguments)
    assert len(table.columns["words"]) == 3
    assert np.mean(score(records).argmax(1) == exact) > 0.96
    assert np.mean(exact == truth) > 0.85


def test_a_block_of_noise_gets_less_weight_than_a_telling_one():
    (x, labels), (noise, _) = histograms(300), histograms(300, seed=5)
    columns = {"main": x[:, :8], "rest": x[:, 8:], "noise": noise}
    blocks = [
        Block("main", "floats"),
        Block("rest", "floats", ("good",)),
        Block("noise", "floats", ("bad",)),
    ]
    chosen = fitted(svm.Ridge(), columns, labels, blocks)[0].notes["chosen"]
    assert chosen["bad"] < chosen["good"]


def test_pooled_evidence_mixes_each_class_with_all():
    images = [[np.int32([2, 5, 2, 7])], [np.int32([5, 5]), np.int32([7, 2])]]
    settings = {"order": 2, "smoothing": "witten-bell"}
    evidence = NgramScorer.fit(
        images, np.eye(2, dtype=bool), np.array([2, 5, 7]), pooling=0.25, **settings
    )
    own = NgramModel(vocabulary_size=3, **settings).fit([[0, 1, 0, 2]])
    pooled = NgramModel(vocabulary_size=3, **settings).fit([[0, 1, 0, 2], [1, 1], [2, 0]])
    mixed = [
        0.75 * own.distribution(h)[w] + 0.25 * pooled.distribution(h)[w]
        for h, w in [([], 2), ([2], 1)]
    ]
    for model in evidence, NgramScorer.from_table(*evidence.to_table()):
        assert model([np.int32([7, 5])])[0] == pytest.approx(np.log(mixed).mean(), rel=1e-5)
        assert model([]).tolist() == [0, 0]


def test_query_likelihood_follows_its_formula():
    images, query = [[np.int32([0, 0, 1])], [np.int32([2])], []], [np.int32([0, 2, 2])]
    two = 2**0.5
    overall = (np.array([two, 1, 1]) + 0.5) / (two + 3.5)
    own = np.array([[two / (two + 1), 1 / (two + 1), 0], [0, 0, 1], [0, 0, 0]])
    trust = (two + 2) / (two + 2 + 9)  # A mean length of (two + 2) / 3 against three words.
    expected = np.log((trust * own + (1 - trust) * overall) / overall) @ [1, 0, two] / (1 + two)
    np.testing.assert_allclose(query_likelihood(images, query), expected, rtol=1e-5, atol=1e-7)
