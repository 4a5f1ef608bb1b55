import hashlib
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance
from scipy import ndimage, sparse

from pictolex.data import alignment
from pictolex.data.catalogue import build_catalogue
from pictolex.data.copies import examine
from pictolex.data.find import Entry
from pictolex.data.near_copies import connected_sets, near_copy_sets
from pictolex.data.read import UnreadableImage


def encode(image, kind="BMP", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def texture(seed, side=160, grain=1 / 40):
    noise = np.random.default_rng(seed).normal(size=(side, side))
    field = ndimage.gaussian_filter(noise, side * grain)
    return Image.fromarray(np.clip(110 + 35 * field / field.std(), 0, 255).astype(np.uint8))


def trim(image, left, top, right, bottom):
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


COPIES = {
    "resized": lambda image: encode(image.resize((image.width // 2, image.height // 2))),
    "saved again": lambda image: encode(image, "JPEG", quality=40),
    "darker": lambda image: encode(ImageEnhance.Brightness(image).enhance(0.6)),
    "brighter": lambda image: encode(ImageEnhance.Brightness(image).enhance(1.25)),
    "gamma": lambda image: encode(image.point(lambda v: 255 * (v / 255) ** 0.7)),
    "trimmed": lambda image: encode(trim(image, 0.04, 0.04, 0.04, 0.04)),
    "trimmed unevenly": lambda image: encode(trim(image, 0.05, 0, 0, 0.03), "JPEG"),
}


def sets_of(files):
    return near_copy_sets([examine(file).fingerprint for file in files])


def catalogue(rows):
    """Rows are (path, bytes, label, split, group), of which the last two may be left out."""
    digests = [hashlib.sha256(row[1]).hexdigest() for row in rows]
    examined = {}
    for digest, row in zip(digests, rows, strict=True):
        try:
            examined[digest] = examine(row[1])
        except UnreadableImage as error:
            examined[digest] = str(error)
    entries = [Entry(row[0], row[0], *row[2:]) for row in rows]
    return {name: list(c) for name, c in build_catalogue(entries, digests, examined).items()}


def test_equal_pixels_have_one_digest():
    jpeg = encode(texture(0).resize((1200, 1000)), "JPEG")
    decoded = Image.open(io.BytesIO(jpeg))
    twins = [jpeg, encode(decoded), encode(decoded.convert("RGB"), "TIFF")]
    assert len({examine(twin) for twin in twins}) == 1
    assert examine(jpeg)[:2] == (1200, 1000)
    decoded.putpixel((1199, 999), decoded.getpixel((1199, 999)) ^ 1)
    assert examine(encode(decoded)).pixels != examine(jpeg).pixels


def test_colour_and_shape_tell_images_apart():
    images = [((4, 6), (255, 0, 0)), ((4, 6), (76, 76, 76)), ((6, 4), (76, 76, 76))]
    assert len({examine(encode(Image.new("RGB", *image))).pixels for image in images}) == 3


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
    noisy = np.array(image) + random.normal(0, 4, (128, 128))
    return Image.fromarray(np.clip(noisy, 0, 255).astype(np.uint8))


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


@pytest.mark.parametrize("kind", COPIES)
def test_recall_on_real_photos(data, kind):
    images = [Image.open(file) for file in sorted(data.glob("caltech101/*/image_0007.jpg"))]
    sets = sets_of([*map(encode, images), *map(COPIES[kind], images)])
    assert len(set(sets[:102])) == 102
    assert np.mean(sets[:102] == sets[102:]) >= 0.92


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
    found = alignment.mismatches(coarse, fine, np.array([[0, 1]]))
    assert found[0] == pytest.approx(plain_mismatch_step(source, target), rel=0.15)


def test_connected_sets_agree_with_scipy():
    links = np.random.default_rng(0).integers(0, 500, (300, 2))
    graph = sparse.coo_array((np.ones(300), links.T), (500, 500))
    parts = sparse.csgraph.connected_components(graph)[1]
    assert np.array_equal(connected_sets(500, links), np.unique(parts, return_index=True)[1][parts])


def test_identical_images_count_once_and_not_at_all_under_two_labels():
    one, other = texture(0), texture(1)
    rows = [("1", encode(one), "a"), ("2", encode(one, "PNG"), "a"), ("3", encode(one), "a")]
    rows += [("4", encode(other), "a"), ("5", encode(other), "b"), ("6", b"", "b")]
    found = catalogue(rows)
    assert sorted(found["status"][:3]) == ["duplicate", "duplicate", "ok"]
    assert found["status"][3:] == ["duplicate", "duplicate", "unreadable"]
    assert found["reason"][4:] == ["the same image has several labels: a, b", "empty file"]
    assert found["width"] == [160] * 5 + [0]


def test_a_ready_made_split_loses_its_training_copies():
    one, other = texture(0), texture(1)
    rows = [("1", encode(one), "a", "train"), ("2", encode(one), "a", "test")]
    rows += [("3", COPIES["resized"](other), "a", "train"), ("4", encode(other), "a", "test")]
    found = catalogue(rows)
    assert found["status"] == ["duplicate", "ok"] * 2
    assert found["reason"][::2] == [
        "identical to the test image 2",
        "near-copy of the test image 4",
    ]


def test_groups_join_through_copies_in_any_order():
    files = [encode(texture(seed)) for seed in range(4)]
    rows = [
        ("1", files[0], "a", "", "p"),
        ("2", files[0], "a", "", "q"),
        ("3", files[1], "b", "", "q"),
        ("4", COPIES["darker"](texture(1)), "b"),
        ("5", files[2], "a", "", "r"),
        ("6", files[3], "a"),
    ]
    found = catalogue(rows)
    assert len(set(found["group"][:4])) == 1 and len(set(found["group"])) == 3
    assert found["near_copy_of"] == ["", "", "3", "3", "", ""]
    assert {name: column[::-1] for name, column in catalogue(rows[::-1]).items()} == found
