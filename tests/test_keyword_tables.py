"""Reading tables of keywords, and splitting their images."""

import hashlib
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from pictolex.core.errors import InputError
from pictolex.data.find import find_images
from pictolex.data.keyword_split import draw_keyword_split
from pictolex.data.keywords import all_keywords, keyword_matrix
from tests import copies
from tests.test_find import make
from tests.test_tables import write

SETS = [
    [],
    ["cat"],
    ["dog", "cat"],
    ["sea gull", "dog"],
    ["cat", "sea gull", "dog"],
    ["dog", "cat"],
]
SETS += [["sea gull", "cat"]]
PATHS = [f"photos/{n}.jpg" for n in range(len(SETS))]
EXPECTED = [(path, ";".join(sorted(own))) for path, own in zip(PATHS, SETS, strict=True)]
NAMES = ["cat", "dog", "sea gull"]


@pytest.fixture
def folder(tmp_path):
    return make(tmp_path, PATHS)


def listed(spell, name="labels"):
    return pd.DataFrame({"path": PATHS, name: list(map(spell, SETS))})


def flags(yes, no):
    columns = {name: [yes if name in own else no for own in SETS] for name in NAMES}
    return pd.DataFrame({"image": PATHS, **columns})


def read(file, **options):
    found = find_images(file, **options)
    assert found.has_keywords
    return [(entry.path, entry.label) for entry in found.entries]


FORMS = {
    "semicolons": listed(";".join),
    "bars": listed(" | ".join, "Finding Labels"),
    "commas": listed(", ".join, "Keywords"),
    "lines": listed("\n".join, "tags"),
    "R": listed(lambda own: ";".join(own) or "NA"),
    "mixed": listed(lambda own: ",;"[len(own) % 2].join(own)),
    "python": listed(str, "animals"),
    "numpy": listed(lambda own: str(np.array(own))),
    "rows": listed(list, "label").explode("label").sort_values("label"),
    "0 and 1": flags(1, 0),
    "floats": flags(1.0, 0.0),
    "truth": flags(True, False),
    "crosses": flags("x", ""),
    "signs": flags(1, -1),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(folder, form):
    FORMS[form].to_csv(folder / "a.csv", index=False)
    FORMS[form].to_csv(folder / "b.csv", sep=";")
    FORMS[form].to_excel(folder / "a.xlsx", startrow=2)
    FORMS[form].to_parquet(folder / "a.parquet", index=False)
    for name in ("a.csv", "b.csv", "a.xlsx", "a.parquet"):
        assert read(folder / name) == EXPECTED
    remark = " ".join(find_images(folder / "a.csv").remarks)
    assert "up to 3 for one image, and none for 1." in remark
    line = re.search("`(columns: .*)`", remark)[1]
    columns = yaml.load(line, yaml.BaseLoader)["columns"]
    if isinstance(columns.get("labels"), str):
        columns["labels"] = [columns["labels"]]
    assert read(folder / "a.csv", columns=columns) == EXPECTED


def test_a_parquet_list_keeps_commas_and_passes_over_embeddings(folder):
    frame = listed(lambda own: [f"{name}, wild" for name in own]).assign(vector=[[0.5]] * len(SETS))
    frame.to_parquet(folder / "a.parquet")
    assert read(folder / "a.parquet")[1:3] == [
        (PATHS[1], "cat, wild"),
        (PATHS[2], "cat, wild;dog, wild"),
    ]


def test_spaces_separate_only_words_that_combine_freely(folder):
    listed(lambda own: " ".join(name[-3:] for name in own)).to_csv(folder / "a.csv")
    assert read(folder / "a.csv")[4][1] == "cat;dog;ull"
    listed(lambda own: " ".join(own[:1])).to_csv(folder / "a.csv")
    assert read(folder / "a.csv")[3][1] == "sea gull"


def test_a_few_images_under_two_labels_are_no_keywords(tmp_path):
    paths = [f"{n}.jpg" for n in range(30)]
    rows = [f"{path},{'ab'[n % 2]}" for n, path in enumerate(paths)] + [
        f"{n}.jpg,c" for n in "0123"
    ]
    file = write(make(tmp_path, paths) / "a.csv", "\n".join(["path,label", *rows]))
    found = find_images(file)
    assert (found.has_keywords, len(found.entries)) == (False, 34)
    assert "`task: multilabel`" in found.remarks[1]
    assert read(file, task="multilabel")[0] == ("0.jpg", "a;c")


def test_a_label_column_holds_classes_unless_the_task_says_otherwise(folder):
    listed(lambda own: ";".join(own) or "cat", "label").to_csv(file := folder / "a.csv")
    found = find_images(file)
    assert (found.has_keywords, found.entries[2].label) == (False, "dog;cat")
    assert "`task: multilabel`" in found.remarks[1]
    assert read(file, task="multilabel")[1:] == EXPECTED[1:]


def test_one_keyword_each_may_be_classes(folder):
    listed(lambda own: (own or ["dog"])[0]).to_csv(file := folder / "a.csv")
    assert "`task: classification`" in find_images(file).remarks[1]
    found = find_images(file, task="classification")
    assert (found.has_keywords, found.entries[3].label) == (False, "sea gull")


def test_classes_choose_keywords_and_keep_every_image(folder):
    FORMS["semicolons"].to_csv(file := folder / "a.csv")
    assert [label for _, label in read(file, classes=["dog"])] == [
        "dog" * ("dog" in s) for s in SETS
    ]
    with pytest.raises(InputError, match="Did you mean 'dog'"):
        find_images(file, classes=["dogs"])


def test_only_a_test_side_with_no_keyword_at_all_is_unlabelled(folder):
    sides = ["test"] + ["train"] * (len(SETS) - 1)
    FORMS["semicolons"].assign(split=sides).to_csv(file := folder / "a.csv")
    assert read(file) == EXPECTED[1:]
    FORMS["semicolons"].assign(split=[*sides[:-1], "test"]).to_csv(file)
    assert read(file) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,labels\n{0},cat;dog\n{1},Cat", "differ only in letter case"),
        ("path,labels\n{0},cat,dog", "row 2: it has more cells.*quotes"),
        ('path,labels\n{0},"cat\n{1},dog', "row 2: .*open quote"),
        ("path,labels\n{0},cat\nlost.jpg,", "row 3: there is no file lost.jpg"),
        ("path,labels,split\n{0},a,train\n{0},b,test", "row 3: .* another split or group in row 2"),
        ("path,a,b\n" + "{0},1,0\n" * 5 + "{1},0,2", "row 7: the column b holds '2'"),
        ("path,a,b\n{0},1,0\n{1},-1,1", "row 3: the column a holds '-1'"),
        ("path,kind,a,b\n{0},cat,1,0\n{1},dog,0,1", r"label: kind.* labels: \[a, b\]"),
    ],
)
def test_mistakes(folder, text, message):
    with pytest.raises(InputError, match=message):
        find_images(write(folder / "a.csv", text.format(*PATHS)))


def test_identical_images_pool_their_keywords_but_never_a_test_copy_s():
    one, other = (copies.encode(copies.texture(seed)) for seed in (0, 1))
    rows = [("1", one, "a;b", "train"), ("2", one, "c", "train"), ("3", one, "d", "test")]
    found = copies.catalogue([*rows, ("4", other, "", "test")], has_keywords=True)
    assert found["status"] == ["ok", "duplicate", "duplicate", "ok"]
    assert found["label"][::3] == ["a;b;c", ""]


def catalogue(count=400, seed=0, group_size=1):
    """Keywords from common to rare, which occur independently. Each is in at least five images."""
    rng = np.random.default_rng(seed)
    has = np.column_stack([rng.permutation(count) < size for size in [200, 90, 40, *[5] * 30]])
    return {
        "label": np.array(
            [";".join(f"k{k:02}" for k in np.flatnonzero(own)) for own in has], object
        ),
        "sha256": np.array([hashlib.sha256(bytes(n)).hexdigest() for n in range(count)], object),
        "status": np.full(count, "ok", object),
        "given_split": np.full(count, "", object),
        "group": np.arange(count) // group_size,
    }


def draw(images, **split):
    usual = {"train": None, "test": None, "folds": None, "seed": 0, "repeat": 0}
    sides = draw_keyword_split(images, **usual | split)
    assert {*images["group"][sides == "train"]}.isdisjoint(images["group"][sides == "test"])
    has = keyword_matrix(images["label"], all_keywords(images["label"]))
    return sides, has[sides == "train"].sum(0), has[sides == "test"].sum(0)


@pytest.mark.parametrize("group_size", [1, 4])
@pytest.mark.parametrize("share", [0.1, 0.7, 0.9])
def test_a_share_keeps_rare_keywords_on_both_sides(share, group_size):
    for seed in range(3):
        sides, trained, tested = draw(catalogue(seed=seed, group_size=group_size), train=share)
        assert min(*trained, *tested) > 0
        assert abs(np.mean(sides == "train") - share) < (0.03 if group_size == 1 else 0.12)
        assert all(sides)


@pytest.mark.parametrize("group_size", [1, 2])
def test_folds_test_every_image_once_and_spread_every_keyword(group_size):
    folds = [draw(catalogue(group_size=group_size), folds=3, repeat=n) for n in range(3)]
    assert (sum(sides == "test" for sides, _, _ in folds) == 1).all()
    tested = np.array([own for _, _, own in folds])
    assert tested.min() > 0
    assert np.ptp(tested[:, :3], axis=0).max() <= 4


def test_counts_nest_and_leave_every_keyword_a_test():
    (few, trained, _), (more, _, tested) = (draw(catalogue(), train=n) for n in (3, 30))
    assert trained.min() >= 3
    assert tested.min() > 0
    assert (more[few == "train"] == "train").all()
    capped, _, tested = draw(catalogue(), train=3, test=1)
    assert tested.min() > 0
    assert np.sum(capped == "test") <= 34


def test_a_keyword_of_one_image_is_trained_on():
    images = catalogue()
    images["label"][7] = "once"
    assert {draw(images, train=0.2, repeat=n)[0][7] for n in range(3)} == {"train"}


def test_a_split_depends_on_the_seed_but_not_on_the_order():
    images, order = catalogue(group_size=2), np.random.default_rng(1).permutation(400)
    sides = draw(images)[0]
    assert (draw({name: own[order] for name, own in images.items()})[0] == sides[order]).all()
    assert np.mean(draw(images, seed=1)[0] != sides) > 0.2


def test_a_ready_made_split_is_kept():
    images = catalogue()
    images["given_split"] = given = draw(images)[0]
    assert (draw(images, seed=3)[0] == given).all()
    for train in (2, 0.3):
        sides, trained, _ = draw(images, train=train)
        assert ((sides == "test") == (given == "test")).all()
        assert trained.min() > 0
        assert np.mean(sides == "train") < 0.3
