import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from pictolex.compute.threads import using_threads
from pictolex.vocabulary.algorithms.kmeans import DensePoints, kmeans
from pictolex.vocabulary.algorithms.mixture import fit_mixture
from pictolex.vocabulary.algorithms.pca import principal_axes
from pictolex.vocabulary.algorithms.shortlists import ListedPoints, NearestListed
from pictolex.vocabulary.algorithms.tree import grow_tree
from pictolex.vocabulary.mirror import Mirror

REVERSAL = Mirror.reordering(np.arange(12)[::-1])


def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def points():
    own = rng()
    centres = own.uniform(60, 190, (30, 12))
    return own.normal(centres[own.integers(30, size=20_000)], 25).clip(0, 255).astype(np.uint8)


def distortion(points, centres):
    return np.square(points[:, None].astype(np.float32) - centres).sum(2).min(1).mean()


def test_kmeans_is_as_tight_as_scikit_learns_on_any_threads(points):
    centres = kmeans(DensePoints(points), 50, rng())
    theirs = KMeans(50, init="random", n_init=1, max_iter=25, random_state=0).fit(points)
    assert distortion(points, centres) < 1.04 * distortion(points, theirs.cluster_centers_)
    with using_threads(2):
        np.testing.assert_array_equal(kmeans(DensePoints(points), 50, rng()), centres)


def test_few_distinct_points_give_few_centres(points):
    centres = kmeans(DensePoints(np.repeat(points[:3], 100, axis=0)), 10, rng())
    assert sorted(centres.tolist()) == sorted(points[:3].tolist())


def test_mirrored_words_come_in_pairs_and_fit_both_versions(points):
    both = np.concatenate([points, points[:, ::-1]])
    centres = kmeans(DensePoints(points), 40, rng(), mirror=REVERSAL)
    np.testing.assert_array_equal(centres[1::2], centres[::2, ::-1])
    assert distortion(both, centres) < 1.05 * distortion(both, kmeans(DensePoints(both), 40, rng()))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_word_is_the_nearest_on_its_cells_list_and_mostly_the_nearest_of_all(points, dtype):
    listed = ListedPoints(points.astype(dtype), 40, rng(), REVERSAL)
    centres = kmeans(listed, 200, rng(), 10, REVERSAL)
    (cells, on_list), some = listed.shortlists, points[:2000].astype(dtype)
    nearest = NearestListed(centres, listed.shortlists)
    distances = np.square(some[:, None] - centres.astype(float)).sum(2)
    own_lists = on_list[:, np.square(some[:, None] - cells.astype(float)).sum(2).argmin(1)].T
    assert (own_lists.sum(1) == 40).all()
    assert np.mean(nearest(some) == np.where(own_lists, distances, np.inf).argmin(1)) > 0.999
    assert np.mean(nearest(some) == distances.argmin(1)) > 0.9
    assert np.mean(nearest(some[:, ::-1]) == nearest(some) ^ 1) > 0.99  # All but the ties.
    assert len(set(nearest(points.astype(dtype)) // 2)) == 100  # No pair of words is lost.


def test_a_mixture_shares_a_point_among_the_gaussians_on_its_list(points):
    listed = ListedPoints(floats := points.astype(np.float32) - 128, 12, rng(), None)
    labels = listed.assign(kmeans(listed, 60, rng(), 5))
    mixture, some = fit_mixture(floats, labels, 60, 3, None, listed.shortlists), floats[:500]
    logs = norm.logpdf(some[:, None], mixture.means, np.sqrt(mixture.variances)).sum(2)
    logs += np.log(mixture.weights)
    cells, on_list = mixture.shortlists
    own_lists = on_list[:, np.square(some[:, None] - cells).sum(2).argmin(1)].T
    posteriors = softmax(np.where(own_lists, logs, -np.inf), axis=1)
    found = mixture.split(mixture.sums(some, np.zeros(500, np.int32), 1)[0])
    np.testing.assert_allclose(found.mass[:, 0], posteriors.sum(0), atol=0.05)
    np.testing.assert_allclose(found.first, posteriors.T @ some, atol=3)
    assert (softmax(logs, axis=1) * own_lists).sum(1).mean() > 0.9


def test_tree_lookup_is_a_descent(points):
    tree = grow_tree(points, 4, 3, rng())

    def descend(point, node=0):
        if not tree.children[node]:
            return tree.word[node]
        children = tree.first_child[node] + np.arange(tree.children[node])
        return descend(point, children[np.square(tree.centre[children] - point).sum(1).argmin()])

    assert tree.words(points[:200]).tolist() == [
        descend(point) for point in points[:200].astype(int)
    ]
    assert set(tree.words(points)) == set(range(64))


def test_a_tree_reaches_65536_leaves():
    points = np.indices((16,) * 4, np.uint8).reshape(4, -1).T * 16
    tree = grow_tree(points, 16, 7, rng(), iterations=2)
    assert len(set(tree.words(points))) == tree.word.max() + 1 == 65_536


@pytest.mark.parametrize("count", [0, 1])
def test_a_tree_of_nothing_has_one_word(points, count):
    assert set(grow_tree(points[:count], 9, 4, rng()).words(points[:9])) == {0}


def test_principal_axes_are_scikit_learns(points):
    _, axes, variances, _ = principal_axes(points, 5)
    theirs = PCA(5).fit(points.astype(float))
    np.testing.assert_allclose(abs((axes * theirs.components_).sum(1)), 1, atol=1e-3)
    np.testing.assert_allclose(variances, theirs.explained_variance_, rtol=1e-3)


def test_a_mirror_only_changes_projections_signs(points):
    mean, axes, variances, signs = principal_axes(points, 8, REVERSAL)
    np.testing.assert_allclose(
        (points[:, ::-1] - mean) @ axes.T, (points - mean) @ axes.T * signs, atol=0.01
    )
    both = np.concatenate([points, points[:, ::-1]]).astype(float)
    np.testing.assert_allclose(variances, PCA(8).fit(both).explained_variance_, rtol=1e-3)


def test_em_follows_scikit_learns(points):
    points = points.astype(np.float32) - 128
    labels = KMeans(6, n_init=1, random_state=0).fit_predict(points)
    start, ours = (fit_mixture(points, labels, 6, steps) for steps in (0, 5))
    theirs = GaussianMixture(
        6,
        covariance_type="diag",
        max_iter=5,
        tol=0,
        weights_init=np.bincount(labels) / len(labels),
        means_init=start.means,
        precisions_init=1 / start.variances,
    )
    with pytest.warns(UserWarning, match="converge"):
        theirs.fit(points.astype(float))
    np.testing.assert_allclose(ours.means, theirs.means_, atol=0.2)
    np.testing.assert_allclose(ours.variances, theirs.covariances_, rtol=0.01)


def test_floats_with_one_huge_channel_keep_their_small_ones():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    points = np.float32(np.eye(8)[truth] + rng.normal(0, 0.05, (2000, 8)))
    points[:, 7] = 300  # Rounding on one scale would flatten the rest.
    centres = kmeans(DensePoints(points), 16, rng)
    nearest = np.square(points[:, None] - centres).sum(2).argmin(1)
    assert np.mean(np.argmax(centres[:, :4], 1)[nearest] == truth) == 1
    words = grow_tree(points, 4, 2, rng).words(points)
    assert all(len(set(truth[words == word])) == 1 for word in set(words))
