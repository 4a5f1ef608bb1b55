import platform

import numpy as np
import pytest

from pictolex.classifiers.machines.vectors import Int8Matrix
from pictolex.compute.products import NearestCentre, Projector, multiply, pack
from pictolex.compute.threads import in_parallel, using_threads
from tests.support import HOME, call

SHAPES = [(1, 1, 1), (5, 33, 128), (70, 7, 30), (3, 400, 96)]


@pytest.mark.parametrize(("rows", "columns", "depth"), SHAPES)
def test_byte_products_are_exact(rows, columns, depth):
    rng = np.random.default_rng(0)
    left = rng.choice(np.uint8([0, 1, 77, 128, 255]), (rows, depth))
    right = rng.choice(np.int8([-128, -1, 0, 55, 127]), (columns, depth))
    np.testing.assert_array_equal(
        multiply(left, pack(right))[:, :columns], left @ right.T.astype(int)
    )


def test_a_float_row_does_not_depend_on_its_batch():
    left, right = np.random.default_rng(0).standard_normal((2, 37, 50), np.float32)
    whole = multiply(left, pack(right))
    np.testing.assert_allclose(whole[:, :37], left @ right.T, atol=1e-4)
    np.testing.assert_array_equal(whole[5:6], multiply(left[5:6], pack(right)))


@pytest.mark.parametrize(("rows", "columns", "depth"), SHAPES)
def test_the_nearest_centre_is_the_first_of_equals(rows, columns, depth):
    rng = np.random.default_rng(1)
    points, centres = (rng.integers(256, size=(n, depth), dtype=np.uint8) for n in (rows, columns))
    centres = np.concatenate([centres, centres[::-1]])
    expected = np.square(points[:, None].astype(int) - centres).sum(2).argmin(1)
    np.testing.assert_array_equal(NearestCentre(centres)(points), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_projection(dtype):
    rng = np.random.default_rng(2)
    rows, axes = (
        rng.integers(256, size=(70, 30)).astype(dtype),
        rng.standard_normal((9, 30), np.float32),
    )
    mean = rows.mean(0, dtype=np.float32)
    expected = (rows - mean) @ axes.T
    np.testing.assert_allclose(Projector(axes, mean)(rows), expected, atol=0.03 * expected.std())


def test_long_byte_vectors_do_not_overflow():
    values = np.random.default_rng(3).choice(np.int8([-127, 127]), (150, 140_000))
    vectors = Int8Matrix(values, np.linspace(1, 2, 150, dtype=np.float32))
    expected = np.float64(vectors.matrix()) @ np.float64(vectors.matrix()).T
    with using_threads(2):
        np.testing.assert_allclose(vectors.gram("linear"), expected, rtol=1e-5, atol=0.01)
    np.testing.assert_allclose(vectors.against("linear")(vectors), expected, rtol=1e-5, atol=0.01)


def test_threads_keep_the_order():
    with using_threads(3):
        assert list(in_parallel(abs, range(0, -100, -1))) == list(range(100))


@pytest.mark.parametrize(
    ("name", "features"), [("generic", ""), ("haswell", "+avx,+avx2,+fma,+bmi,+bmi2")]
)
def test_kernels_are_right_on_plainer_processors(name, features):
    from numba.core.codegen import get_host_cpu_features

    if features and (platform.machine() != "x86_64" or "+avx2" not in get_host_cpu_features()):
        pytest.skip("this processor cannot run AVX2")
    files = [f"tests/test_{own}.py" for own in ("products", "dense", "encoding")]
    chosen = "exact or first_of_equals or definition or nearest or formula"
    processor = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    assert " passed" in call("pytest", "-q", *files, "-k", chosen, cwd=HOME, env=processor)
