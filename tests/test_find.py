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
from pictolex.data.find import Entry, find_images, walk_images
from pictolex.workflow.inventory import take_inventory
from pictolex.workflow.study import Study

PLAIN = ["cat/1.jpg", "cat/2.jpg", "dog/1.jpg"]


def make(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("some text")
    return root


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


def test_clutter_is_skipped(tmp_path, caplog):
    clutter = [".DS_Store", "cat/._1.jpg", "cat/Thumbs.db", "__MACOSX/cat/1.jpg", "dog/README"]
    clutter += ["dog/notes.txt", "results/a.png", "old/.pictolex", "old/a.png", ".git/a.png"]
    make(tmp_path, [*PLAIN, *clutter, "overview.png"])
    assert paths(tmp_path, skip=[tmp_path / "results"]) == PLAIN
    assert "overview.png" in caplog.text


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
        (["train/a/1.jpg", "val/a/1.jpg"], {}, "not like classes: train, val"),
        (within("training_set", "validation_set"), {}, "not like classes: training_set, valid"),
        (within("train", "unseen"), {}, "not like classes: train"),
        (["train/1.jpg", "my_test/1.jpg"], {}, "not like classes: train"),
        (["train/1.jpg", "eval/1.jpg"], {}, "not like classes: eval, train"),
        (within("seg_train", "seg_test", "seg_pred"), {}, r"exclude: \['seg_pred'\]"),
        (within("site1", "site2"), {"classes": ["a", "bb"]}, "Did you mean 'b'"),
        (["images/1.jpg", "masks/1.png"], {}, "not like classes: images"),
        (["train/a/1.jpg", "val/a/1.jpg", "test/a/1.jpg"], {}, r"exclude: \['val'\]"),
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
        find_images(make(tmp_path, ["list.xlsx"]) / "list.xlsx")


@pytest.mark.parametrize(
    ("photo", "mask", "glob"),
    [
        ("{}.jpg", "{}_mask.png", "*_mask.*"),
        ("{}.jpg", "{}.png", "*.png"),
        ("img_{}.png", "mask_{}.png", "mask_*"),
        ("images/{}.png", "masks/{}.png", "masks"),
    ],
)
def test_masks_stop_the_run_and_the_remedy_works(tmp_path, photo, mask, glob):
    photos, masks = (
        [f"{label}/{form.format(n)}" for label in "ab" for n in range(3)] for form in (photo, mask)
    )
    with pytest.raises(InputError) as caught:
        find_images(make(tmp_path, photos + masks))
    assert f'exclude: ["{glob}"]' in str(caught.value)
    assert paths(tmp_path, exclude=[glob]) == photos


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
    found = [entry[2:] for entry in find_images(file)]
    assert found == [("1", "train", "a"), ("1", "test", ""), ("2", "train", "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\npath,label\ncat/1.jpg,\n", "row 3: cat/1.jpg has an empty label"),
        ("path,label\n,a\n", "row 2: the path is empty"),
        ("path,label\ncat/9.jpg,a\n", "row 2: there is no file cat/9.jpg"),
        ("path,label\ncat/1.jpg,a,b\n", "row 2: it has more cells"),
        ('path,label\ncat/1.jpg,"a\ndog/1.jpg,b\n', "row 2: .* open quote"),
        ("path,label,split\ncat/1.jpg,a,val\n", "row 2: the split is 'val'"),
        ("path,label,split\ncat/1.jpg,a,train\ndog/1.jpg,b,train", "No image is on the test side"),
        ("file,class\ncat/1.jpg,a\n", "columns path and label"),
        ("path,label,Label\n", "more than one column"),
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
