from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import detectors
from pictolex.core.errors import InputError
from pictolex.features.algorithms import affine, patches, scale_space
from pictolex.features.algorithms.dog import dog_sift
from pictolex.features.algorithms.hessian import hessian_affine

both_detectors = pytest.mark.parametrize("detect", [hessian_affine, dog_sift])
both_modes = pytest.mark.parametrize("upright", [True, False])


def texture(height=193, width=257, seed=0):
    noise = np.random.default_rng(seed).normal(size=(height, width))
    smooth = ndimage.gaussian_filter(noise, 2.5) + 2 * ndimage.gaussian_filter(noise, 7)
    return (128 + 250 * smooth).clip(0, 255).astype(np.uint8)


def blob(centre, covariance, height=160):
    offsets = np.stack(np.meshgrid(np.arange(240), np.arange(200)), axis=-1) - centre
    distances = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=-1)
    return np.round(40 + height * np.exp(-distances / 2)).astype(np.uint8)


def cosines(first, second):
    first, second = first.astype(float), second.astype(float)
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def plain_patch(image, centre, shape, steps):
    x, y = centre[:, None, None] + np.tensordot(shape, np.meshgrid(steps, steps), 1)
    return ndimage.map_coordinates(image.astype(float), [y, x], order=1, mode="nearest")


def plain_peaks(levels, level, threshold):
    responses = []
    for image, sigma in zip(levels.astype(float), scale_space.SIGMAS, strict=True):
        yy, xx = (ndimage.correlate1d(image, [1, -2, 1], axis) for axis in (0, 1))
        xy = np.gradient(np.gradient(image, axis=0), axis=1)
        responses.append(sigma**4 * (xx * yy - xy**2))
    stack = np.array(responses[level - 1 : level + 2])
    extreme = np.where(stack > 0, *(ndimage.rank_filter(stack, rank, 3) for rank in (-1, 0)))
    candidates = ((stack == extreme) & (abs(stack) >= 0.8 * threshold))[1, 5:-5, 5:-5]
    for y, x in np.argwhere(candidates) + 5:
        cube = stack[:, y - 1 : y + 2, x - 1 : x + 2]
        slopes = np.gradient(cube)
        slope = np.array(slopes)[:, 1, 1, 1]
        # Applied twice along one axis of three samples, np.gradient gives half the curvature.
        curvature = np.array([np.gradient(part) for part in slopes])[..., 1, 1, 1] * (1 + np.eye(3))
        shift = -np.linalg.solve(curvature, slope)
        response = abs(cube[1, 1, 1] + slope @ shift / 2)
        weak, strong = sorted(np.linalg.eigvalsh(curvature[1:, 1:]), key=abs)
        if response > threshold and abs(shift).max() < 1.5 and weak / strong > 0.1:
            yield x + shift[2], y + shift[1], 1.6 * 2 ** ((level + shift[0]) / 3), response


def plain_adaptation(image, x, y, sigma):
    """The ellipse's matrix A A', or NaNs if there is none."""
    steps = 0.75 * (np.arange(16) - 7.5)
    weights = np.exp(-(steps**2 + steps[:, None] ** 2) / (2 * 1.875**2))[1:-1, 1:-1]
    ellipse = sigma**2 * np.eye(2)
    for _ in range(16):
        shape = np.linalg.cholesky(ellipse)
        gradients = np.array(np.gradient(plain_patch(image, np.array([x, y]), shape, steps)))
        gradients = gradients[::-1, 1:-1, 1:-1]
        moments = np.einsum("iyx,jyx,yx->ij", gradients, gradients, weights)
        ellipse = shape @ np.linalg.inv(moments) @ shape.T * np.sqrt(np.linalg.det(moments))
        if np.linalg.cond(ellipse) > 6**2:
            break
        if np.linalg.cond(moments) < 1.05**2:
            return ellipse
    return np.full((2, 2), np.nan)


def plain_sift(image, centre, shape):
    steps = (np.arange(32) - 15.5) / patches.RADIUS
    patch = ndimage.correlate(
        plain_patch(image, centre, shape, steps), np.outer([1, 2, 1], [1, 2, 1])
    )
    dy, dx = (part[2:-2, 2:-2] for part in np.gradient(patch))
    steps = steps[2:-2]
    radii = np.hypot(steps, steps[:, None])
    lengths = np.hypot(dx, dy) * np.exp(-0.5 * (radii / 0.67) ** 2) * (radii < 1)
    apart = (np.arctan2(dy, dx)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
    cells = (1 - abs(steps / 0.4 + 1.5 - np.arange(4)[:, None])).clip(0)
    sums = np.einsum("ry,cx,yxo->rco", cells, cells, lengths[..., None] * (1 - abs(apart)).clip(0))
    clipped = (sums.ravel() / np.linalg.norm(sums)).clip(max=0.2)
    return (512 * clipped / np.linalg.norm(clipped)).clip(max=255)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_peaks_agree_with_plain_numpy(level):
    levels = scale_space.build_octaves(texture(110, 131).astype(np.float32))[0].levels
    expected = np.array(list(plain_peaks(levels, level, 10.0)))
    assert len(expected) > 15
    np.testing.assert_allclose(scale_space.find_peaks(levels, level, 10.0), expected, rtol=2e-3)


def test_adaptation_agrees_with_plain_numpy():
    levels = scale_space.build_octaves(texture(110, 131).astype(np.float32))[0].levels
    peaks = scale_space.find_peaks(levels, 2, 10.0)
    frames, settled = affine.adapt(levels[1], peaks)
    shapes = frames[:, 2:].reshape(-1, 2, 2)
    found = np.where(settled[:, None, None], shapes @ shapes.mT, np.nan)
    assert settled.sum() > 15
    expected = [plain_adaptation(levels[1], *peak[:3]) for peak in peaks]
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_descriptors_agree_with_plain_numpy_even_past_the_edge():
    image, random = texture().astype(np.float32), np.random.default_rng(1)
    centres, shapes = random.uniform(0, (256, 192), (40, 2)), random.normal(0, 30, (40, 2, 2))
    frames = np.hstack([centres, shapes.reshape(-1, 4)]).astype(np.float32)
    expected = [plain_sift(image, *region) for region in zip(centres, shapes, strict=True)]
    np.testing.assert_allclose(patches.describe(image, frames, False), expected, atol=1)


@pytest.mark.parametrize("degrees", [0, 33, 90, 184, 357])
def test_a_ramps_dominant_angle_is_its_direction(degrees):
    y, x = np.mgrid[:64, :64]
    angle = np.radians(degrees)
    ramp = (x * np.cos(angle) + y * np.sin(angle)).astype(np.float32)
    votes = patches.angle_votes(ramp, np.float32([[32, 32, 20, 0, 0, 20]]))
    (found,) = patches.dominant_angles(votes)[1]
    assert abs(np.exp(1j * found) - np.exp(1j * angle)) < np.radians(1)


@pytest.mark.parametrize("centre", [(120.3, 99.8), (120.5, 100.5)])
@pytest.mark.parametrize("sigma", [2.6, 5, 10])
def test_a_round_blob_gives_its_centre_size_and_height(centre, sigma):
    found = hessian_affine(blob(centre, sigma**2 * np.eye(2)), threshold=400)
    np.testing.assert_allclose(found.xy, [centre], atol=0.15)
    np.testing.assert_allclose(found.shapes / (27**0.5 * sigma), [np.eye(2)], atol=0.05)
    np.testing.assert_allclose(found.responses, 160**2 / 16, rtol=0.1)


def test_a_slanted_blob_gives_an_ellipse_along_it():
    found = hessian_affine(blob((120, 100), [[40, 24], [24, 40]]), threshold=400)
    (axes,), ((major, minor),), _ = np.linalg.svd(found.shapes)
    assert axes[0, 0] == pytest.approx(axes[1, 0], abs=0.02)
    assert 1.5 < major / minor <= 2  # The blob's own ratio is 2, less what blur takes.
    assert found.shapes[0, 0, 1] == 0


@both_detectors
def test_turned_regions_follow_a_quarter_turn(detect):
    image = texture()
    before, after = detect(image, upright=False), detect(np.rot90(image), upright=False)
    turn = np.array([[0, 1], [-1, 0]])
    moved = np.hstack([before.xy @ turn.T + (0, 256), (turn @ before.shapes).reshape(-1, 4)])
    apart = np.linalg.norm(
        moved[:, None] - np.hstack([after.xy, after.shapes.reshape(-1, 4)]), axis=2
    )
    # Adaptation stops within 5% of the true shape, on a sampling grid that does not turn.
    radii = np.sqrt(np.linalg.det(before.shapes))
    assert np.mean(apart.min(axis=1) < 0.1 * radii) > 0.8
    assert np.median(cosines(before.descriptors, after.descriptors[apart.argmin(axis=1)])) > 0.99


@both_modes
@pytest.mark.parametrize(("detect", "reach"), [(hessian_affine, 1), (dog_sift, 1.25)])
def test_descriptors_describe_the_shapes_in_the_shared_layout(detect, reach, upright):
    image = texture()
    found = detect(image, upright=upright)
    regions = zip(found.xy[::5], reach * found.shapes[::5], strict=True)
    expected = np.array([plain_sift(image, *region) for region in regions])
    assert np.median(cosines(found.descriptors[::5], expected)) > 0.9


@both_detectors
def test_root_takes_square_roots_of_shares(detect):
    plain, rooted = (detect(texture(), root=root).descriptors for root in (False, True))
    assert cosines(np.sqrt(plain / 1), rooted).min() > 0.995
    np.testing.assert_allclose(np.linalg.norm(rooted / 512, axis=1), 1, atol=0.01)


@both_detectors
def test_upright_regions_are_distinct(detect):
    found = detect(texture())
    assert len(np.unique(np.hstack([found.xy, found.shapes[:, 0]]), axis=0)) == len(found) > 100


@both_detectors
@both_modes
@pytest.mark.parametrize("size", [(0, 0), (1, 1), (2, 300), (13, 13), (5000, 20), (20, 5000)])
def test_tiny_and_blank_images(detect, upright, size):
    assert len(detect(np.full(size, 77, np.uint8), upright=upright)) == 0
    found = detect(texture(*size), upright=upright, root=True)
    n = len(found)
    assert [(part.shape, part.dtype) for part in astuple(found)] == [
        ((n, 2), np.float32),
        ((n, 2, 2), np.float32),
        ((n, 128), np.uint8),
        ((n,), np.float32),
    ]


@both_detectors
def test_threads_change_nothing(detect):
    images, turned = [texture(seed=seed) for seed in range(8)], partial(detect, upright=False)
    with ThreadPoolExecutor(4) as pool:
        for image, found in zip(images, pool.map(turned, images), strict=True):
            np.testing.assert_equal(astuple(found), astuple(turned(image)))


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="positive"):
        hessian_affine(texture(), threshold=0)
    with pytest.raises(ValueError, match="2-D uint8"):
        hessian_affine(np.zeros((30, 30, 3), np.uint8))


def test_overlap_agrees_with_the_formula_for_circles():
    circles = np.array([10 * np.eye(2)] * 2)
    found = detectors.overlaps(np.array([[0, 0], [30, 0]]), circles, circles * [[[2]], [[1]]])
    lens = 2 * np.pi / 3 - np.sqrt(3) / 2
    np.testing.assert_allclose(found, [1 / 4, lens / (2 * np.pi - lens)], atol=0.01)


@both_modes
@pytest.mark.parametrize("sequence", ["graf", "boat"])
def test_regions_repeat_and_match_as_well_as_pyhesaffs(data, sequence, upright):
    folder = data / "oxford_affine" / sequence
    ours, theirs = (
        np.array(detectors.sequence_quality(partial(detect, upright=upright), folder))
        for detect in (hessian_affine, detectors.pyhesaff_regions)
    )
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], rtol=0.15)
    assert np.all(ours[:, 1] >= 0.95 * theirs[:, 1])
    # One match of slack: boat 4 lies on its side, where upright descriptors match only by chance.
    assert np.all(ours[:, 2] + 1 >= 0.95 * theirs[:, 2])


def test_region_count_is_near_pyhesaffs(data):
    images = [detectors.read_grey(path) for path in sorted(data.glob("caltech5/*/*.jpg"))[7::100]]
    ours, theirs = (
        sum(len(detect(image)) for image in images)
        for detect in (hessian_affine, detectors.pyhesaff_regions)
    )
    assert ours == pytest.approx(theirs, rel=0.1)
