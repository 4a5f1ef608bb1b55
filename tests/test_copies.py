"""Finding near-copies among drawn images."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import sparse

from pictolex.data import alignment, sketches
from pictolex.data.near_copies import connected_sets
from tests.copies import COPIES, clip, encode, marked, noisy, sets_of, texture, trim


@pytest.mark.parametrize("kind", COPIES)
def test_copies_are_found_and_photos_of_one_texture_are_not_copies(kind):
    images = [texture(seed) for seed in range(20)]
    sets = sets_of([*map(encode, images), *map(COPIES[kind], images)])
    assert sets.tolist() == [*range(20)] * 2


def test_copies_are_found_in_a_class_too_large_to_compare_in_full():
    images = [texture(seed, side=64) for seed in range(1500)]
    sets = sets_of([*map(encode, images), *map(COPIES["trimmed"], images[:100])])
    assert sets[:1500].tolist() == [*range(1500)]
    assert np.mean(sets[1500:] == np.arange(100)) >= 0.95


@pytest.mark.parametrize("kind", COPIES)
def test_copies_of_a_fine_grain_are_found(kind):
    images = [texture(seed, side=400, grain=1.5 / 400) for seed in range(10)]
    sets = sets_of([*map(encode, images), *map(COPIES[kind], images)])
    assert sets[:10].tolist() == [*range(10)]
    assert np.sum(sets[10:] == sets[:10]) >= 8


def drawing(kind, random):
    image = Image.new("L", (128, 128), 240)
    draw = ImageDraw.Draw(image)
    if kind == "disc":
        draw.circle(tuple(random.integers(54, 74, 2)), random.integers(20, 32), fill=40)
    elif kind == "grating":
        wave = np.sin(np.arange(128) * 0.35 + random.uniform(0, 7))
        image = Image.fromarray(np.tile(128 + 80 * wave, (128, 1)).astype(np.uint8))
    elif kind == "like parts":
        draw.rectangle((14, 14, 114, 114), fill=90)
        for centre in [(40, 40), (88, 40), (40, 88), (88, 88)]:
            draw.circle(centre, 14, fill=220)
        draw.circle(tuple(random.integers(20, 108, 2)), 2, fill=150)
    else:
        for centre in np.array([(36, 36), (92, 36), (36, 92), (92, 92)]):
            draw.circle(tuple(centre + random.integers(-6, 7, 2)), 14, fill=40)
            draw.line(random.integers(0, 128, 4).tolist(), fill=90)
    pixels = np.array(image) + random.normal(0, 4, (128, 128))
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))


@pytest.mark.parametrize("kind", ["disc", "grating", "like parts", "jitter and clutter"])
def test_look_alikes_are_not_copies(kind):
    random = np.random.default_rng(0)
    images = [drawing(kind, random) for _ in range(40)]
    sets = sets_of([*map(encode, images), encode(images[0], "JPEG", quality=90)])
    assert len(set(sets)) >= 38
    assert sets[-1] == 0


def test_blank_and_tiny_images_do_no_harm():
    blanks = [Image.new("L", size, 9) for size in [(1, 1), (5000, 20), (50, 50)]]
    sets = sets_of([encode(texture(0)), *map(encode, blanks)])
    assert 0 not in sets[1:]


@pytest.mark.parametrize("turn", Image.Transpose)
def test_every_flip_and_turn_is_found_across_labels(turn):
    images = [texture(seed).crop((0, 0, 160, 110)) for seed in range(5)]
    copies = [encode(trim(image.transpose(turn), 0.03, 0, 0, 0.02), "JPEG") for image in images]
    assert sets_of([*map(encode, images), *copies], "aaaaabbbbb").tolist() == [*range(5)] * 2


@pytest.mark.parametrize("kind", ["scratch", "spot"])
@pytest.mark.parametrize("side", [160, 1000])
def test_a_mark_makes_a_different_image(kind, side):
    good = texture(0).resize((side, side), Image.Resampling.BICUBIC)
    images = [good, marked(good, kind), good]
    files = [encode(noisy(image, 2, seed), "JPEG", quality=90) for seed, image in enumerate(images)]
    assert sets_of(files).tolist() == [0, 1, 0]


def test_a_long_clip_is_one_set_for_about_one_confirmation_a_frame():
    frames, decoded = list(clip(texture(0, side=64), 600, moves=3)), []
    sets = sets_of(frames, source=lambda at: decoded.append(at) or frames[at])
    assert not sets.any()
    assert len(decoded) / 2 < 1.2 * len(frames)


def test_look_alikes_cost_a_bounded_number_of_confirmations():
    part, decoded = np.array(texture(0, side=128)), []
    files = [part.copy() for _ in range(100)]
    for number, pixels in enumerate(files):
        y, x = 14 + 10 * np.array(divmod(number, 10))
        pixels[y : y + 2, x : x + 2] ^= 64
    sets = sets_of(files, source=lambda at: decoded.append(at) or files[at])
    assert len(set(sets)) == 100
    assert 50 <= len(decoded) / 2 <= 200


def test_neighbours_agree_with_sketching_every_turn():
    images = np.array([texture(seed, side=16, grain=0.2) for seed in range(60)])
    own = sketches.sketch(images).reshape(60, -1)
    turned = [np.rot90(side, k, (1, 2)) for side in (images, images[:, ::-1]) for k in range(4)]
    products = np.max([own @ sketches.sketch(t).reshape(60, -1).T for t in turned], axis=0)
    np.fill_diagonal(products, 0)
    codes = sketches.neighbours(own.reshape(60, 7, 7), np.arange(60))
    found = [list(divmod(code, 60)) for code in codes]
    similar = np.argwhere(products > 0.65 * (own**2).sum(axis=1).mean()).tolist()
    assert len(similar) > 30
    assert all(sorted([one, products[one].argmax()]) in found for one, _ in similar)
    assert len(found) <= 60 * 8


def plain_mismatch_step(source, target):
    """One untrimmed Gauss-Newton step and its judgement, as `alignment` describes them."""
    inner = np.s_[2:-2, 2:-2]
    value, goal = source[inner] / 128 - 1, target[inner] / 128 - 1
    down, across = (slope[inner] * 23.5 / 128 for slope in np.gradient(target.astype(float)))
    y, x = np.mgrid[2:46, 2:46] / 23.5 - 1
    terms = np.stack([value**0, value, value**2, value**3, across, across * x, down, down * y], -1)
    residual = goal - terms @ np.linalg.lstsq(terms.reshape(-1, 8), goal.ravel())[0]
    error, detail = (
        sum((2 * slope[1:-1, 1:-1]) ** 2 for slope in np.gradient(image))
        .reshape(6, 7, 6, 7)
        .mean(axis=(1, 3))
        for image in (residual, goal)
    )
    floor = (2 / 128) ** 2
    mean = (error / (detail + floor)).sum() / (detail / (detail + floor)).sum()
    return max(mean / 0.14, (error / (detail + 25 * floor)).max() / 0.28)


def test_the_kernel_agrees_with_plain_numpy():
    source = np.array(texture(0, side=48))
    target = (0.8 * source + 0.2 * np.array(texture(1, side=48))).astype(np.uint8)
    fine = np.stack([source, target])
    coarse = fine.reshape(2, 16, 3, 16, 3).mean(axis=(2, 4)).astype(np.uint8)
    trims = np.zeros((1, 4), np.float32)
    assert alignment.align(coarse[None], trims, False) == 0
    found = alignment.align(fine[None], trims, True)
    assert found[0] == pytest.approx(plain_mismatch_step(source, target), rel=0.15)


def test_connected_sets_agree_with_scipy():
    links = np.random.default_rng(0).integers(0, 500, (300, 2))
    graph = sparse.coo_array((np.ones(300), links.T), (500, 500))
    parts = sparse.csgraph.connected_components(graph)[1]
    assert np.array_equal(connected_sets(500, links), np.unique(parts, return_index=True)[1][parts])
