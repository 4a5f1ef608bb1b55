import hashlib
from collections import Counter

import numpy as np
import pytest

from pictolex.core.errors import InputError
from pictolex.core.folds import assign_folds
from pictolex.tasks.classification import Classification
from pictolex.tasks.long_tail import large_classes


def catalogue(labels, groups=None, given=None):
    count = len(labels)
    digests = [hashlib.sha256(bytes(row)).hexdigest() for row in range(count)]
    return {
        "label": np.array(list(labels), object),
        "sha256": np.array(digests, object),
        "status": np.full(count, "ok", object),
        "given_split": np.array(given or [""] * count, object),
        "group": np.arange(count) if groups is None else np.array(groups),
    }


def draw(images, **settings):
    defaults = {"train": None, "test": None, "folds": None, "seed": 0, "repeat": 0}
    return Classification().draw_split(images, **defaults | settings)


def counts(images, sides, side):
    return Counter(images["label"][sides == side])


PLAIN = catalogue("a" * 40 + "b" * 100)


@pytest.mark.parametrize(
    ("settings", "train", "test"),
    [
        ({}, (28, 70), (12, 30)),
        ({"train": 30}, (30, 30), (10, 70)),
        ({"train": 30, "test": 20}, (30, 30), (10, 20)),
        ({"train": 0.001}, (1, 1), (39, 99)),
        ({"train": 0.999}, (39, 99), (1, 1)),
        ({"folds": 5}, (32, 80), (8, 20)),
    ],
)
def test_counts(settings, train, test):
    sides = draw(PLAIN, **settings)
    assert tuple(counts(PLAIN, sides, "train").values()) == train
    assert tuple(counts(PLAIN, sides, "test").values()) == test


def test_only_seed_repeat_and_content_matter():
    sides = draw(PLAIN)
    assert np.array_equal(draw({name: c[::-1] for name, c in PLAIN.items()})[::-1], sides)
    assert len({tuple(s) for s in (sides, draw(PLAIN, seed=1), draw(PLAIN, repeat=1))}) == 3


def test_every_image_is_as_likely_to_be_tested():
    tested = np.mean([draw(PLAIN, train=0.5, repeat=n) == "test" for n in range(200)], axis=0)
    assert tested.min() > 0.35 and tested.max() < 0.65


@pytest.mark.parametrize("settings", [{}, {"train": 20}, {"folds": 4}])
def test_a_new_image_moves_few_others(settings):
    grown = catalogue([*PLAIN["label"], "a"])
    assert np.sum(draw(grown, **settings)[:-1] != draw(PLAIN, **settings)) <= 2


@pytest.mark.parametrize("seed", range(10))
def test_groups_that_span_classes(seed):
    random = np.random.default_rng(seed)
    images = catalogue(random.choice(list("abc"), 300).tolist(), random.integers(0, 25, 300))
    small, large = draw(images, train=10, seed=seed), draw(images, train=40, seed=seed)
    folds = [draw(images, folds=4, seed=seed, repeat=fold) for fold in range(4)]
    share = draw(images, seed=seed)
    for sides in (small, large, share, *folds):
        assert not set(images["group"][sides == "train"]) & set(images["group"][sides == "test"])
        assert len(counts(images, sides, "train")) == len(counts(images, sides, "test")) == 3
    assert counts(images, large, "train") == dict.fromkeys("abc", 40)
    assert set(large[small == "train"]) == {"train"}
    assert np.mean(share == "train") == pytest.approx(0.7, abs=0.05) and "" not in share
    assert set(sum(sides == "test" for sides in folds)) == {1}


@pytest.mark.parametrize("seed", range(10))
def test_a_count_is_met_where_only_one_choice_allows_it(seed):
    images = catalogue("a" * 11 + "b" * 11, [0] * 5 + [1] * 5 + list(range(2, 14)))
    assert counts(images, draw(images, train=10, seed=seed), "train") == {"a": 10, "b": 10}


@pytest.mark.parametrize("settings", [{}, {"train": 1}, {"folds": 2}])
def test_a_class_of_one_group_cannot_be_split(settings):
    with pytest.raises(InputError, match=r"Cannot put a in .* other groups"):
        draw(catalogue("aaabbb", [0, 0, 0, 1, 2, 3]), **settings)


def test_unusable_images_are_left_out_and_do_not_count():
    images = catalogue("aaabbb")
    images["status"][0] = "duplicate"
    assert draw(images)[0] == ""
    with pytest.raises(InputError, match=r"usable images .* a has 2.* `split.train` to 1"):
        draw(images, train=2)
    images["status"][:3] = "unreadable"
    with pytest.raises(InputError, match="a has 0"):
        draw(images)


@pytest.mark.parametrize("settings", [{}, {"train": 3}, {"folds": 3}])
def test_small_classes_are_left_out_as_if_they_were_not_there(settings):
    # c has one image, d has one group, and e has one usable image.
    images = catalogue([*PLAIN["label"], *"cddddeeee"], [*range(141), *[141] * 4, *range(142, 146)])
    images["status"][-3:] = "unreadable"
    for repeat in range(3):
        expected = [*draw(PLAIN, repeat=repeat, **settings), *[""] * 9]
        assert draw(images, repeat=repeat, **settings).tolist() == expected


def test_a_small_class_of_a_ready_made_split_is_not_tested():
    images = catalogue("aabbcabc", given=["train"] * 5 + ["test"] * 3)
    assert draw(images, train=2).tolist() == ["train"] * 4 + ["", "test", "test", ""]


def test_ready_made_split():
    given = ["train"] * 30 + ["test"] * 20
    images = catalogue("ab" * 25, given=given)
    assert draw(images, repeat=3).tolist() == given
    one, other = (draw(images, train=5, test=4, repeat=repeat) for repeat in (0, 1))
    assert counts(images, one, "train") == {"a": 5, "b": 5} and "train" not in one[30:]
    assert np.array_equal(one[30:], other[30:]) and np.sum(one == "test") == 8
    assert not np.array_equal(one, other)
    with pytest.raises(InputError, match=r"remove `split\.folds`"):
        draw(images, folds=2)


def test_the_early_check():
    assert large_classes("aaabbbbcc", [""] * 9, train=2, folds=None) == {"a", "b"}
    assert large_classes("aabbb", ["train"] * 4 + ["test"], train=2, folds=None) == {"a", "b"}
    for train, folds, remedy in [(3, None, "train` to 2"), (None, 4, "folds` to 3")]:
        with pytest.raises(InputError, match=f"a has 3.*{remedy}"):
            large_classes("aaabbbb", [""] * 7, train=train, folds=folds)


def test_folds_are_even_in_each_class_and_in_all():
    labels = np.repeat(np.arange(10), 7)
    folds = assign_folds(labels, np.arange(70), 5)
    assert np.bincount(folds).tolist() == [14] * 5
    assert set(np.bincount(labels * 5 + folds)) == {1, 2}


def test_folds_take_any_classes_and_groups():
    assert assign_folds(np.array([7]), np.array([3]), 5).tolist() == [0]
    assert assign_folds(np.array([0, 0, 5]), np.array([9, 9, -1]), 3).tolist() == [0, 0, 1]
