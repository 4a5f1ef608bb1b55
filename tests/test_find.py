import json
import os
import re
import subprocess
import sys
import unicodedata
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from pictolex.core.errors import InputError
from pictolex.data import find
from pictolex.data.find import Entry, walk_images
from pictolex.workflow.inventory import take_inventory
from pictolex.workflow.study import Study

PLAIN = ["cat/1.jpg", "cat/2.jpg", "dog/1.jpg"]


def make(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("some text")
    return root


def find_images(source, **options):
    return find.find_images(source, **options).entries


def remarks(source, **options):
    return " ".join(find.find_images(source, **options).remarks)


def paths(source, **options):
    return [entry.path for entry in find_images(source, **options)]


def table(root, content):
    file = make(root, PLAIN) / "list.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def test_class_folders(tmp_path, monkeypatch):
    names = ["01/a b.JPG", "01/deep/er/{x}.Png", 'NA/it\'s "é".heic', "true/猫.tiff"]
    monkeypatch.chdir(make(tmp_path, names))
    expected = [Entry(name, str(tmp_path / name), name.split("/")[0], "", "") for name in names]
    assert find_images(Path()) == expected


def test_clutter_is_skipped(tmp_path):
    clutter = [".DS_Store", "cat/._1.jpg", "cat/Thumbs.db", "__MACOSX/cat/1.jpg", "dog/README"]
    clutter += ["dog/notes.txt", "results/a.png", "old/.pictolex", "old/a.png", ".git/a.png"]
    make(tmp_path, [*PLAIN, *clutter, "overview.png"])
    assert paths(tmp_path, skip=[tmp_path / "results"]) == PLAIN
    assert "overview.png" in remarks(tmp_path)


def test_an_image_without_an_extension_counts(tmp_path):
    (make(tmp_path, PLAIN) / "dog/tmp").write_bytes(b"\xff\xd8\xff\xe0")
    assert paths(tmp_path) == [*PLAIN, "dog/tmp"]


def test_links(tmp_path):
    root = make(tmp_path / "set", PLAIN)
    make(tmp_path, ["elsewhere/1.jpg"])
    links = {"fox": "../elsewhere", "dog/2.jpg": "1.jpg", "cat/up": "../..", "cat/self": "self"}
    for name, target in {**links, "fox/back": "../set"}.items():
        (root / name).symlink_to(target)
    assert paths(root) == [*PLAIN, "dog/2.jpg", "fox/1.jpg"]
    (root / "dog/3.jpg").symlink_to("gone.jpg")
    with pytest.raises(InputError, match=r"lead to no file: dog/3\.jpg"):
        find_images(root)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse or rewrite such names")
def test_odd_encodings_of_names(tmp_path):
    make(tmp_path, ["é/1.jpg", unicodedata.normalize("NFD", "é/2.jpg"), os.fsdecode(b"\xe9/1.jpg")])
    entries = find_images(tmp_path)
    assert pyarrow.array([entry.label for entry in entries]).to_pylist() == [r"\xe9", "é", "é"]
    assert entries[0].path == r"\xe9/1.jpg"
    assert all(Path(entry.file).exists() for entry in entries)


def test_ready_made_folders(tmp_path):
    make(tmp_path, ["Train/cat/1.jpg", "Train/dog/1.jpg", "test/cat/1.jpg"])
    found = [(entry.label, entry.split) for entry in find_images(tmp_path)]
    assert found == [("cat", "train"), ("dog", "train"), ("cat", "test")]


def within(*folders, subfolders=("a", "b", "c")):
    return [f"{folder}/{name}/1.jpg" for folder in folders for name in subfolders]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Train Images", "Test Images"),
        ("TrainingData", "TESTSET"),
        ("train2017/images", "test2017/images"),
        ("train", "holdout"),
        ("spring-training", "final test (autumn)"),
    ],
)
def test_sides_under_their_usual_names(tmp_path, train, test):
    entries = find_images(make(tmp_path, within(train, test)))
    expected = [
        (f"{folder}/{label}/1.jpg", label, side)
        for folder, side in ((train, "train"), (test, "test"))
        for label in "abc"
    ]
    assert [(e.path, e.label, e.split) for e in entries] == sorted(expected)


@pytest.mark.parametrize(
    "names",
    [
        ["bus/1.jpg", "train/1.jpg"],
        ["contest/1.jpg", "restraint/1.jpg"],
        ["test_tube/1.jpg", "train_station/1.jpg"],
        ["test_tube/glass/1.jpg", "train_station/old/1.jpg"],
        ["cat/siamese/1.jpg", "cat/other/1.jpg", "dog/pug/1.jpg", "dog/other/1.jpg"],
        within("cat", "dog", subfolders=["test", "train"]),
    ],
)
def test_classes_are_not_taken_for_sides(tmp_path, names):
    entries = find_images(make(tmp_path, names))
    assert [(e.label, e.split) for e in entries] == [(n.split("/")[0], "") for n in sorted(names)]


def test_a_class_called_train_inside_the_sides(tmp_path):
    entries = find_images(make(tmp_path, within("train", "test", subfolders=["bus", "train"])))
    assert [(e.split, e.label) for e in entries] == [tuple(e.path.split("/")[:2]) for e in entries]


@pytest.mark.parametrize(
    "names",
    [
        within("site1", "site2"),
        within("site1", "site2", "site3")[:-2],
        within("Übung/Übung", "Prüfung/Prüfung"),
    ],
)
def test_recurring_subfolders_stop_the_run_and_both_remedies_work(tmp_path, names):
    with pytest.raises(InputError, match="unclear which are the classes") as caught:
        find_images(make(tmp_path, names))
    remedies = re.findall(r"`classes: (.*?)`", str(caught.value))
    for remedy, depth in zip(remedies, (0, -2), strict=True):
        entries = find_images(tmp_path, classes=json.loads(remedy))
        assert [e.label for e in entries] == [name.split("/")[depth] for name in sorted(names)]


def test_labels_from_names(tmp_path):
    make(tmp_path, ["train/big_cat_1.jpg", "train/dog_2.JPG", "test/dog_3.jpg"])
    pattern = r"(.+)_\d+\.jpg"
    assert [e.label for e in find_images(tmp_path / "train", label_from=pattern)] == [
        "big_cat",
        "dog",
    ]
    assert [e.split for e in find_images(tmp_path, label_from=pattern)] == [
        "test",
        "train",
        "train",
    ]


def test_selection(tmp_path):
    make(tmp_path, [*PLAIN, "cat/old/3.jpg", "train/1.png"])
    assert paths(tmp_path, exclude=["old", "*.PNG"]) == PLAIN
    assert paths(tmp_path, include=["*.jpg"], exclude=["cat/old/*"]) == PLAIN
    assert paths(tmp_path, classes=["train", "dog"]) == ["dog/1.jpg", "train/1.png"]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {}, "no images"),
        (PLAIN, {"include": ["*.png"]}, "Check `include`"),
        (PLAIN[:2], {}, "only one class"),
        (PLAIN, {"classes": ["cat"]}, "only one class"),
        (PLAIN, {"classes": ["cat", "dogs"]}, "Did you mean 'dog'"),
        (["cat_1.jpg", "dog_1.jpg"], {}, "label_from"),
        (["cat_1.jpg", "dog.jpg"], {"label_from": "(.+)_"}, "no label in the name dog.jpg"),
        (PLAIN, {"label_from": "cat"}, "one group"),
        (PLAIN, {"label_from": "*.jpg"}, "regular expression"),
        (["train/a/1.jpg", "train/b/1.jpg", "test/c/1.jpg"], {}, "only on the test side: c"),
        (
            ["train/good/1.jpg", "test/good/1.jpg", "test/bad/1.jpg"],
            {"task": "classification"},
            "training side has only",
        ),
        (["train/1.jpg", "labels.csv"], {}, "If the labels are in labels.csv"),
        (PLAIN, {"image_folder": "cat"}, "are for a table"),
        (["a/1.jpg", "a/1.tif", "b/1.jpg", "b/1.tif"], {}, r'exclude: \["\*.tif"\]'),
        (within("train", "test", "extra"), {}, r"exclude: \['extra'\]"),
        (within("train", "unseen"), {}, "not like classes: train"),
        (["train/1.jpg", "my_test/1.jpg"], {}, "not like classes: train"),
        (["train/1.jpg", "eval/1.jpg"], {}, "outside any class folder"),
        (within("site1", "site2"), {"classes": ["a", "bb"]}, "Did you mean 'b'"),
        (["images/1.jpg", "masks/1.png"], {}, "not like classes: images"),
    ],
)
def test_mistakes_in_folders(tmp_path, names, options, message):
    study = Study(images=str(make(tmp_path, names)), **options)
    with pytest.raises(InputError, match=message):
        take_inventory(study, tmp_path, tmp_path / "results", remember=False)


def test_a_source_that_is_no_folder_or_table(tmp_path):
    with pytest.raises(InputError, match="no folder or table"):
        find_images(tmp_path / "photos")
    with pytest.raises(InputError, match=r"saved as \.csv"):
        find_images(make(tmp_path, ["list.doc"]) / "list.doc")


@pytest.mark.parametrize("wrapper", ["", "archive/", "pets/pets/"])
@pytest.mark.parametrize(
    ("sides", "remark"),
    [
        ({"train": "train", "val": "test"}, "validation images are the test side"),
        ({"Training Set": "train", "Validation Set": "test"}, "are the test side"),
        ({"train/train": "train", "valid/valid": "train", "test/test": "test"}, "join the train"),
    ],
)
def test_validation_sides(tmp_path, wrapper, sides, remark):
    make(tmp_path / wrapper, within(*sides))
    expected = [(f"{wrapper}{f}/{c}/1.jpg", c, side) for f, side in sides.items() for c in "abc"]
    assert [(e.path, e.label, e.split) for e in find_images(tmp_path)] == sorted(expected)
    assert remark in remarks(tmp_path)


@pytest.mark.parametrize("test", ["test", "test/test", "test/unknown", "test_images", "seg_pred"])
@pytest.mark.parametrize(
    ("folders", "sides"), [(["train"], {""}), (["train", "val"], {"train", "test"})]
)
def test_an_unlabelled_side(tmp_path, test, folders, sides):
    if test == "seg_pred":
        folders = [f"seg_{name}" for name in folders]
    make(tmp_path, [*within(*folders), *(f"{test}/{n}.jpg" for n in range(9))])
    assert paths(tmp_path) == within(*folders)
    assert {entry.split for entry in find_images(tmp_path)} == sides
    assert re.search(f"9 images in {test} have no labels.*pictolex predict", remarks(tmp_path))


def test_an_unlabelled_side_with_labels_in_names(tmp_path):
    make(tmp_path, ["train/cat.1.jpg", "train/dog.1.jpg", "test1/1.jpg"])
    found = find_images(tmp_path, label_from=r"(\w+)\.\d")
    assert [(entry.label, entry.split) for entry in found] == [("cat", ""), ("dog", "")]


@pytest.mark.parametrize("wrapper", ["", "bottle/"])
@pytest.mark.parametrize("mask", ["000_mask.png", "000.png", "000/001.png"])
def test_mvtec(tmp_path, wrapper, mask):
    photos = ["test/bent/000.png", "test/cut/000.png", "test/good/000.png", "train/good/000.png"]
    masks = [f"ground_truth/{fault}/{mask}" for fault in ("bent", "cut")]
    root = make(tmp_path / wrapper, [*photos, *masks, "license.txt"])
    assert [(e.label, e.split, e.mask) for e in find_images(tmp_path)] == [
        ("bent", "test", str(root / masks[0])),
        ("cut", "test", str(root / masks[1])),
        ("good", "test", ""),
        ("good", "train", ""),
    ]


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{}/{}.jpg", "{}/{}_mask.png"),
        ("{}/{}.jpg", "{}/{}.png"),
        ("{}/img_{}.png", "{}/mask_{}.png"),
        ("{}/images/{}.png", "{}/masks/{}.png"),
        ("{}/{}.png", "{}/masks/{}.png"),
        ("images/{}/{}.jpg", "masks/{}/{}.png"),
    ],
)
def test_masks_are_set_aside_and_named(tmp_path, photo, mask):
    photos, masks = ([form.format(c, n) for c in "ab" for n in range(3)] for form in (photo, mask))
    entries = find_images(make(tmp_path, photos + masks))
    assert [entry.path for entry in entries] == photos
    assert [entry.label for entry in entries] == list("aaabbb")
    assert [entry.mask for entry in entries] == [str(tmp_path / name) for name in masks]
    assert f"6 files are taken for masks, and set aside: {masks[0]}" in remarks(tmp_path)


def test_a_few_masks_are_set_aside_too(tmp_path):
    photos = [f"{label}/{n}.png" for label in "ab" for n in range(9)]
    others = ["a/1_mask.png", "a/1_mask_1.png", "b/wine_label.png"]
    assert paths(make(tmp_path, photos + others)) == [*photos, "b/wine_label.png"]


@pytest.mark.parametrize("twin", ["Cat", "cat."])
def test_labels_that_are_nearly_alike_stop_the_run_and_the_remedy_works(tmp_path, twin):
    file = table(tmp_path, f"path,label\ncat/1.jpg,cat\ncat/2.jpg,{twin}\ndog/1.jpg,dog")
    with pytest.raises(InputError, match=f"letter case or a full stop: .*'{twin}'") as caught:
        find_images(file)
    classes = json.loads(re.search(r"`classes: (.*?)`", str(caught.value))[1])
    assert [entry.label for entry in find_images(file, classes=classes)] == ["cat", twin, "dog"]


def test_like_names_are_not_masks(tmp_path):
    names = [f"{label}/day{day}/1.jpg" for label in ("mask", "no_mask") for day in (1, 2)]
    assert paths(make(tmp_path, names), classes=["mask", "no_mask"]) == names


@pytest.mark.parametrize(
    "content",
    [
        "path,label\ncat/1.jpg,01\ndog/1.jpg,NA",
        "\ufeffPath; Label \r\ncat/1.jpg; 01\r\n;\r\n\r\ndog/1.jpg;NA\r\n",
        "My photos, 2024\n\nnote\tlabel\tpath\na,b\t01\tcat/1.jpg\n\tNA\tdog/1.jpg\n",
        'path,label\n"cat\\1.jpg","01"\ndog\\1.jpg,NA\npath,label\ndog\\1.jpg,NA\n',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, content):
    found = [(entry.file, entry.label) for entry in find_images(table(tmp_path, content))]
    assert found == [(str(tmp_path / "cat/1.jpg"), "01"), (str(tmp_path / "dog/1.jpg"), "NA")]


def test_unseen_differences_in_spacing_make_no_new_class(tmp_path):
    file = table(tmp_path, "path,label\ncat/1.jpg,a\u00a0b\ncat/2.jpg,a  b\ndog/1.jpg,c")
    assert [entry.label for entry in find_images(file)] == ["a b", "a b", "c"]


def test_parquet_table(tmp_path):
    columns = {"path": PLAIN, "label": [1, 1, 2], "split": ["Train", "test", "train"]}
    file = make(tmp_path, PLAIN) / "list.parquet"
    pyarrow.parquet.write_table(pyarrow.table({**columns, "group": ["a", None, "a"]}), file)
    found = [entry[2:5] for entry in find_images(file)]
    assert found == [("1", "train", "a"), ("1", "test", ""), ("2", "train", "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\npath,label\ncat/1.jpg,\n", "row 3: cat/1.jpg has an empty label"),
        ("path,label\n,a\n", "row 2: the path is empty"),
        ("path,label\ncat/9.jpg,a\n", "row 2: there is no file cat/9.jpg"),
        ("path,label\ncat/1.jpg,a,b\n", "row 2: it has more cells"),
        ('path,label\ncat/1.jpg,"a\ndog/1.jpg,b\n', "row 2: .* open quote"),
        ("path,label,split\ncat/1.jpg,a,not test\n", "row 2: the split is 'not test'"),
        ("path,label,split\ncat/1.jpg,a,train\ndog/1.jpg,b,train", "No image is on the test side"),
        ("cat/1.jpg\ndog/1.jpg\n", "no row with both"),
        ("\n", "is empty"),
        ("id,breed\n", "no rows below"),
        ("path,label,split\ncat/1.jpg,a,train\nTotal,1,\n", "row 3: there is no file Total"),
        ("path,split\ncat/1.jpg,train\n", "no column with labels"),
        ("id,breed\n7,a\n8,b\n", "row 2: there is no file 7.*image_folder"),
        ("cat/9.jpg a\ndog/1.jpg b\n", "row 1: there is no file cat/9.jpg"),
        ("cat/2.jpg,\ndog/1.jpg,b\n", "row 1: cat/2.jpg has an empty label"),
        (b"PK\3\4\xff", "a workbook or an archive"),
        ("path,label,Label\ncat/1.jpg,a,b", "more than one column"),
        ("path,label\ncat/1.jpg,é\n".encode("cp1252"), "CSV UTF-8"),
        ("path,label\n".encode("utf-16"), "CSV UTF-8"),
        (
            "path,label,split,group\ncat/1.jpg,a,train,p\ncat/2.jpg,a,test,p\ndog/1.jpg,b,train,q",
            "both sides of the split: p",
        ),
    ],
)
def test_mistakes_in_tables(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        find_images(table(tmp_path, content))


def test_walking_for_prediction(tmp_path):
    make(tmp_path, [*PLAIN, "cat/._1.jpg", "notes.txt"])
    found = walk_images([tmp_path / "notes.txt", tmp_path], exclude=["dog", "*.txt"])
    assert list(found) == [tmp_path / name for name in ["notes.txt", *PLAIN[:2]]]


def test_planning_imports_nothing_heavy():
    code = "import sys, pictolex.data.find, pictolex.data.split; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "PIL", "numba", "pyarrow"} & set(modules)


def test_caltech101(data):
    entries = find_images(data / "caltech101")
    assert (len(entries), len({entry.label for entry in entries})) == (9145, 102)
