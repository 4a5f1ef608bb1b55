import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pictolex import dense_sift, read_image
from pictolex.features.algorithms import colour, sift


def blobs(height, width, seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), 1.5)
    return (128 + 400 * noise).clip(0, 255).astype(np.uint8)


def plain_sift(grey, x, y, patch, root):
    """One descriptor, straight from the definition."""
    dy, dx = np.gradient(grey.astype(float))
    gaps = (np.arctan2(dy, dx)[..., None] / (np.pi / 4) - np.arange(8) + 4) % 8 - 4
    bins = np.hypot(dx, dy)[..., None] * np.maximum(0, 1 - abs(gaps))
    bins = np.pad(bins, ((patch, patch), (patch, patch), (0, 0)), "edge")
    cell, offsets = patch / 4, np.arange(4)[:, None] - 1.5

    def windows(centre, length):
        distances = abs(np.arange(length) - patch - centre - offsets * cell)
        return np.maximum(0, 1 - distances / cell) * np.exp(-(offsets**2) / 8)

    rows, columns = windows(y, bins.shape[0]), windows(x, bins.shape[1])
    values = np.einsum("iy,jx,yxo->ijo", rows, columns, bins, optimize=True).ravel()
    values = np.minimum(values / np.linalg.norm(values), 0.2)
    values = np.sqrt(values / values.sum()) if root else values / np.linalg.norm(values)
    return np.minimum(512 * values, 255)


@pytest.mark.parametrize(
    ("patch", "stride"), [(16, 8), (16, 3), (10, 7), (4, 5), (23, 30), (32, 4)]
)
@pytest.mark.parametrize("root", [False, True])
def test_agrees_with_the_definition(patch, stride, root):
    grey = blobs(57, 71)
    found = dense_sift(grey, patch=patch, stride=stride, root=root)
    assert len(found) == ((57 - patch) // stride + 1) * ((71 - patch) // stride + 1)
    assert found.xy[0].tolist() == [patch / 2] * 2
    for row in {0, 1, len(found) // 2, len(found) - 1}:
        expected = plain_sift(grey, *found.xy[row], patch, root)
        # A square root magnifies the angle's small error in a nearly empty bin.
        np.testing.assert_allclose(found.descriptors[row], expected, atol=3 if root else 1)


def test_agrees_with_vlfeat(data, vl):
    grey = read_image(data / "oxford_affine/graf/img1.png")
    ours = dense_sift(grey).descriptors.astype(float)
    theirs = vl.dense_sift(grey).reshape(-1, 128).astype(float)
    cosines = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert np.median(cosines) > 0.99


@pytest.mark.parametrize("shape", [(1, 1), (15, 500), (500, 15)])
def test_an_image_smaller_than_a_patch_has_no_regions(shape):
    found = dense_sift(np.zeros(shape, np.uint8))
    assert (found.xy.shape, found.shapes.shape, found.descriptors.shape) == (
        (0, 2),
        (0, 2, 2),
        (0, 128),
    )


def test_blank_and_faint_patches_are_zeros():
    assert not dense_sift(np.full((40, 40), 7, np.uint8)).descriptors.any()
    faint = blobs(40, 40) // 64
    assert dense_sift(faint).descriptors.any(1).all()
    assert not dense_sift(faint, min_contrast=5).descriptors.any()


def test_a_colour_array_is_refused():
    with pytest.raises(ValueError, match="read_image"):
        dense_sift(np.zeros((40, 40, 3), np.uint8))


def test_a_flip_only_reorders_sift():
    grey = blobs(17, 17)
    own, flipped = (dense_sift(image).descriptors[0] for image in (grey, grey[:, ::-1]))
    np.testing.assert_allclose(own[sift.mirror_order()], flipped.astype(int), atol=1)


def test_colour_cells_hold_means_and_spreads():
    rgb = np.stack([blobs(16, 16, seed) // 2 for seed in range(3)], axis=2)
    red, green, blue = rgb.transpose(2, 0, 1).astype(float)
    channels = [
        (red + green + blue) / 3,
        128 + 0.7 * (red - green),
        128 + 0.35 * (red + green) - 0.7 * blue,
    ]
    cells = np.stack(channels, axis=2).reshape(4, 4, 4, 4, 3)
    expected = np.concatenate([cells.mean((1, 3)), 2 * cells.std((1, 3))], axis=2).ravel()
    own = colour.dense_colour(rgb).descriptors[0]
    np.testing.assert_allclose(own, expected, atol=1.2)
    flipped = colour.dense_colour(rgb[:, ::-1].copy()).descriptors[0]
    np.testing.assert_array_equal(own[colour.mirror_order()], flipped)
