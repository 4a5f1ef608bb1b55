import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from pictolex.encoding.algorithms.axes import order_along, principal_angle
from pictolex.encoding.algorithms.fisher import fisher_sums, vlad_sums
from pictolex.encoding.algorithms.normalise import power_normalise, quantise
from pictolex.encoding.algorithms.pouches import Bags, NearestPouch
from pictolex.encoding.algorithms.pyramid import SpatialPyramid
from pictolex.encoding.algorithms.windows import grid_members, neighbours, window_grid
from pictolex.encoding.sentences import Sentences
from pictolex.vocabulary.algorithms.mixture import Mixture

f32 = np.float32


@pytest.mark.parametrize(
    ("side", "step", "root"), [(5, 1, False), (3, 2, False), (1, 1, False), (4, 5, True)]
)
def test_each_window_gets_its_nearest_pouch(side, step, root):
    rng = np.random.default_rng(0)
    words = rng.integers(20, size=(13, 17), dtype=np.int32)
    windows = np.lib.stride_tricks.sliding_window_view(words, (side, side))[::step, ::step]
    counts = np.array([np.bincount(own, minlength=20) for own in windows.reshape(-1, side**2)])
    pouches = f32(rng.integers(128, size=(45, 20)) / 64)
    expected = np.square((counts**0.5 if root else counts)[:, None] - pouches).sum(2).argmin(1)

    _, members, sizes = grid_members([window_grid(0, 13, 17, side, step)], np.arange)
    bags = Bags.of(words.ravel()[members], sizes, 20, root)
    np.testing.assert_array_equal(NearestPouch(pouches).of_bags(bags), expected)
    if not root:
        np.testing.assert_array_equal(NearestPouch(pouches).of_grid(words, side, step), expected)
    assert not len(NearestPouch(pouches).of_grid(words[: side - 1], side, step))


def test_a_window_round_a_region_is_a_square():
    xy = np.array([[0, 0], [10, 10], [10, -11], [50, 50]])
    members, sizes = neighbours(xy, xy[[0, 3]], 10)
    assert (sorted(members[:2]), members[2], sizes.tolist()) == ([0, 1], 3, [2, 1])


def test_layout_parts_count_as_a_2d_histogram_does():
    x, y = np.random.default_rng(0).random((2, 500))
    layout = SpatialPyramid(["1x1", "2x2", "3x1", "4x5"])
    counts = np.bincount(layout.cells(x, y), minlength=layout.cell_count).astype(f32)
    for grid, shape in layout.shapes.items():
        expected = np.histogram2d(y, x, shape, [(0, 1), (0, 1)])[0]
        np.testing.assert_array_equal(layout.pool(grid, counts), expected)


@pytest.fixture
def mixture_and_points():
    rng = np.random.default_rng(0)
    mixture = Mixture(
        rng.dirichlet([9] * 37), rng.normal(size=(37, 11)), rng.uniform(0.5, 2, (37, 11))
    )
    return mixture, rng.standard_normal((300, 11), f32) * f32(1.5)


@pytest.mark.parametrize("temperature", [1, 4])
def test_fisher_vectors_follow_the_formula(mixture_and_points, temperature):
    mixture, points = mixture_and_points
    spreads, cells = np.sqrt(mixture.variances), np.arange(300, dtype=np.int32) % 2
    densities = norm.logpdf(points[:, None], mixture.means, spreads).sum(2)
    logs = densities + np.log(mixture.weights)
    logs[logs < logs.max(1, keepdims=True) - 7] = -np.inf
    posteriors = softmax(logs / temperature, axis=1)[..., None]
    z = (points[:, None] - mixture.means) / spreads
    terms = (
        posteriors * np.concatenate([z, (z**2 - 1) / 2**0.5], 2) / np.sqrt(mixture.weights)[:, None]
    )
    expected = np.array([terms[cells == cell].sum(0) for cell in (0, 1)])
    np.testing.assert_allclose(
        fisher_sums(mixture, points, cells, 2, temperature), expected, atol=0.03 * expected.std()
    )


def test_fisher_and_vlad_agree_with_vlfeat(mixture_and_points, vl):
    (mixture, points), cells = mixture_and_points, np.zeros(300, np.int32)
    ours = fisher_sums(mixture, points, cells, 1).reshape(1, -1)
    power_normalise(ours, 1.0)
    theirs = vl.fisher(points, mixture.weights, mixture.means, mixture.variances)
    assert ours[0] @ theirs.transpose(1, 0, 2).ravel() > 0.999

    words = np.square(points[:, None] - mixture.means).sum(2).argmin(1).astype(np.int32)
    ours = vlad_sums(mixture.means, points, words, cells, 1)[0]
    power_normalise(ours, len(set(words)) ** -0.5)
    np.testing.assert_allclose(ours, vl.vlad(points, mixture.means, words), atol=1e-4)


def test_bytes_keep_a_vector_to_half_a_step():
    values = np.random.default_rng(0).standard_normal(1000, f32)
    rounded, step = quantise(values)
    assert abs(rounded).max() == 127
    np.testing.assert_allclose(rounded * step, values, atol=0.501 * step)
    assert not quantise(0 * values)[0].any()


def test_ties_are_broken_by_the_other_coordinate():
    xy = np.array([[5.0, 9], [1, 4], [5, 2], [3, 4]])
    assert order_along(xy, 0).tolist() == [1, 3, 2, 0]
    assert order_along(xy, np.pi / 2).tolist() == [2, 3, 1, 0]


@pytest.mark.parametrize("degrees", [0, 40, 130, 250])
def test_the_principal_axis_turns_with_the_points(degrees):
    rng, turn = np.random.default_rng(0), np.exp(1j * np.radians(degrees))
    points = (rng.exponential(30, 2000) + 1j * rng.normal(0, 3, 2000)) * turn
    xy = np.column_stack([points.real, points.imag])
    assert np.exp(1j * principal_angle(xy, by_skewness=True)) == pytest.approx(turn, abs=0.02)
    assert np.exp(1j * principal_angle(xy, False)) == pytest.approx(
        turn * np.sign(turn.real), abs=0.02
    )


def test_sentences_on_each_axis_leave_out_filtered_words():
    record = {
        "words": np.int32([10, 11, 12, 13, 14, 15]),
        "x": f32([0, 8, 16, 0, 8, 16]),
        "y": f32([0, 0, 0, 1, 1, 1]),
        "grids": np.int32([[2, 3, 16, 8]]),
        "telling": np.array([True, False, True, True, False, True]),
    }

    def read(axis):
        blocks = Sentences(axis=axis).prepare({})(record)
        return {name: [sentence.tolist() for sentence in own] for name, own in blocks.items()}

    assert read("x") == read("pca") == {"sentences": [[10, 13, 12, 15]]}
    assert read("two") == {"sentences": [[10, 13, 12, 15], [12, 10, 15, 13]]}
    assert read("ten")["sentences"][::9] == read("two")["sentences"]
    assert read("grid") == {"rows": [[10, 12], [13, 15]], "columns": [[10, 13], [], [12, 15]]}
