"""Copies that must be found, and look-alikes that must not, among real images."""

import random

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from tests.copies import COPIES, catalogue, clip, encode, marked, sets_of
from tests.support import run, table


def unrelated(data, count):
    paths = random.Random(0).sample(sorted(data.glob("caltech101/*/*.jpg")), count)
    return [ImageOps.contain(Image.open(path).convert("RGB"), (200, 200)) for path in paths]


@pytest.mark.parametrize("kind", COPIES)
def test_recall_on_real_photos(data, kind):
    images = [Image.open(file) for file in sorted(data.glob("caltech101/*/image_0007.jpg"))]
    sets = sets_of([*map(encode, images), *map(COPIES[kind], images)])
    assert len(set(sets[:102])) == 102
    assert np.mean(sets[:102] == sets[102:]) >= 0.92


def test_softened_and_coarsely_resized_photos_are_copies(data):
    images = unrelated(data, 20)
    for change in (
        lambda image: image.filter(ImageFilter.GaussianBlur(1.2)),
        lambda image: ImageOps.scale(image, 0.7, Image.Resampling.NEAREST),
    ):
        sets = sets_of([encode(image) for image in [*images, *map(change, images)]])
        assert np.mean(sets[20:] == np.arange(20)) >= 0.8


def test_each_clip_is_one_set(data):
    frames = [frame for image in unrelated(data, 30) for frame in clip(image, 24)]
    assert np.array_equal(sets_of(frames), np.arange(720) // 24 * 24)


def test_arbitrary_labels_on_flipped_copies_score_at_chance(data, tmp_path):
    for number, image in enumerate(unrelated(data, 120)):
        folder = tmp_path / "photos" / "ab"[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        for turn, copy in enumerate([image, ImageOps.mirror(image), image.rotate(90, expand=True)]):
            copy.save(folder / f"{number}_{turn}.jpg")
    method = {"preset": "bow", "vocabulary": {"size": 300}, "classifier": {"C": 100}}
    run(tmp_path, methods={"bow": method}, split={"folds": 3})
    images, predictions = table(tmp_path, "images"), table(tmp_path, "predictions")
    assert images.group.value_counts().tolist() == [3] * 120
    assert np.mean(predictions.predicted == predictions.label) == pytest.approx(0.5, abs=0.12)


def test_resized_training_images_under_the_other_label_are_conflicts_and_not_scored(data):
    images = unrelated(data, 60)
    rows = [
        (f"{n}", encode(image, "JPEG"), "ab"[n % 2], "train" if n < 40 else "test")
        for n, image in enumerate(images)
    ]
    rows += [
        (f"twin{n}", encode(ImageOps.scale(image, 0.9), "JPEG"), "ba"[n % 2], "test")
        for n, image in enumerate(images[:10])
    ]
    found = catalogue(rows)
    assert found["status"] == ["ok"] * 60 + ["duplicate"] * 10
    assert found["conflict"] == [True] * 10 + [False] * 50 + [True] * 10


def test_solar_cells_are_grouped_by_their_grain_and_never_with_a_faulty_one(data):
    paths = sorted(data.glob("solar/*/*.jpg"))
    labels = np.array([path.parent.name for path in paths])
    sets = sets_of(paths, labels.tolist())
    assert np.array_equal(labels, labels[sets])
    set_of = {int(path.stem[4:]): own for path, own in zip(paths, sets, strict=True)}
    assert set_of[2028] == set_of[2032] == set_of[2073]
    plain = [own for number, own in set_of.items() if 1490 < number < 1620]
    assert len(set(plain)) == len(plain) > 30


@pytest.mark.parametrize("pattern", ["bottles/t*/*/*", "toothbrush/t*/*/*"])
def test_like_items_stay_apart_while_other_exposures_are_found(data, pattern):
    paths = sorted(data.glob(pattern))
    changes = [*COPIES.values()] * 2
    chosen = np.linspace(0, len(paths) - 1, len(changes), dtype=int)
    copies = [change(Image.open(paths[at])) for change, at in zip(changes, chosen, strict=True)]
    items, exposures = np.split(sets_of([*paths, *copies]), [len(paths)])
    assert np.mean(np.bincount(items)[items] > 1) <= 0.02
    assert np.mean(exposures == items[chosen]) >= 0.85


@pytest.mark.parametrize("kind", ["scratch", "spot"])
@pytest.mark.parametrize("folder", ["bottles/train/good", "toothbrush/train/good", "solar/good"])
def test_a_mark_on_a_real_item_makes_a_different_image(data, folder, kind):
    for path in sorted((data / folder).iterdir())[:8]:
        faulty = encode(marked(Image.open(path), kind), "JPEG", quality=90)
        assert sets_of([path, faulty]).tolist() == [0, 1]
